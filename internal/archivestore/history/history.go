// Package history reads an archive's commits as changes of objects, with their authors.
package history

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/trailer"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// Reader reads up to the tip of a history.
type Reader struct {
	*gitstore.History
	// Identities, if there are any, decrypt what is read.
	Identities []age.Identity
}

// File is a change of a file that may hold an object. Its content has not been read.
type File struct {
	gitstore.FileChange
	// These are unset in the sum of several commits. Parent is also unset for the first.
	Commit, Parent string
	Time           time.Time
	// Authors has each that is known once, in the order of their writes.
	Authors []event.Author
}

// Log returns the changes after a commit, or "" for all, newest first. The globs narrow the files.
func (r Reader) Log(ctx context.Context, from string, globs ...string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		next, stop := iter.Pull2(r.Messages(ctx))
		defer stop()
		late := map[trailer.Write]event.Author{}
		for revision, err := range r.History.Log(ctx, gitstore.Range(from, r.Tip), globs...) {
			if err == nil && strings.Contains(revision.Message, trailer.Changed) {
				err = readLate(next, revision.Commit, late)
			}
			if err != nil {
				yield(File{}, err)
				return
			}
			authors := authorsIn(revision, late)
			for _, change := range revision.Changes {
				if mayHoldObject(change) && !yield(File{change, revision.Commit, revision.Parent, revision.Time.UTC(), authors[change.Path]}, nil) {
					return
				}
			}
		}
	}
}

// readLate goes on through the branch's messages as far as a commit, since any later one may name its users.
func readLate(next func() (gitstore.Revision, error, bool), commit string, late map[trailer.Write]event.Author) error {
	for {
		later, err, more := next()
		for _, line := range trailer.Parse(later.Message, trailer.Attributed) {
			late[line.Write] = line.Author
		}
		if err != nil || !more || later.Commit == commit {
			return err
		}
	}
}

func authorsIn(revision gitstore.Revision, late map[trailer.Write]event.Author) map[string][]event.Author {
	byPath := make(map[string][]event.Author, len(revision.Changes))
	for _, change := range revision.Changes {
		byPath[change.Path] = nil
	}
	isChanged := func(path string) bool {
		_, changed := byPath[path]
		return changed
	}
	for _, line := range trailer.Select(revision.Message, trailer.Changed, isChanged) {
		if author, found := late[line.Write]; found {
			line.Author = author
		}
		if line.Known() && !slices.ContainsFunc(byPath[line.Path], func(a event.Author) bool { return a.String() == line.String() }) {
			byPath[line.Path] = append(byPath[line.Path], line.Author)
		}
	}
	return byPath
}

// Diff returns the sum of the changes after a commit, or "" for all.
func (r Reader) Diff(ctx context.Context, from string) (files []File, _ error) {
	changes, err := r.History.Diff(ctx, from)
	for _, change := range changes {
		if mayHoldObject(change) {
			files = append(files, File{FileChange: change})
		}
	}
	return files, err
}

func mayHoldObject(change gitstore.FileChange) bool {
	return !strings.HasPrefix(change.Path, ".") && strings.HasSuffix(change.Path, ".yaml")
}

// Open reads the file as it was before and after.
func (r Reader) Open(file File) (before, after Version, _ error) {
	before, beforeErr := r.read(file.Before)
	after, afterErr := r.read(file.After)
	return before, after, errors.Join(beforeErr, afterErr)
}

// read takes a file that holds no object for none.
func (r Reader) read(blob string) (Version, error) {
	if blob == "" {
		return Version{}, nil
	}
	content, err := r.Blob(blob)
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		return Version{}, err
	}
	return Parse(content, r.Identities), nil
}

// Version is one state of an object. Its zero value is the object's absence.
type Version struct {
	Object manifest.Object
	// Sealed says that it is a Secret whose values are still encrypted.
	Sealed bool
	// Concealed is the object as its file has it, if decrypting changes it.
	Concealed manifest.Object
}

// Parse reads a file.
func Parse(content []byte, identities []age.Identity) Version {
	d := document.Only(content, identities)
	if d.Object != nil {
		manifest.CleanFile(d.Object)
	}
	if d.Sealed != nil {
		delete(d.Object, "sops")
	}
	return Version{Object: d.Object, Sealed: d.Sealed != nil}
}

// KeyOf goes by the path for the resource. katafygio's paths have only the kind, so there it guesses.
func KeyOf(object manifest.Object, path string) event.Key {
	kind := schema.FromAPIVersionAndKind(manifest.String(object, "apiVersion"), manifest.String(object, "kind"))
	guess, _ := meta.UnsafeGuessKindToResource(kind)
	key := event.Key{
		Resource:  event.NewResource(guess.Group, guess.Resource),
		Namespace: manifest.String(object, "metadata", "namespace"), Name: manifest.String(object, "metadata", "name"),
	}
	if layout.IsObjectPath(path) {
		key.Resource = event.Resource(strings.Split(path, "/")[1])
	}
	return key
}
