package gitstore

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const draftRef = "refs/switchyard/draft"

// draft is a commit in the making. Contents stream to git fast-import as they
// are written, so a large one holds little in memory. It implements store.Tree,
// of which only Has sees the draft's own changes.
type draft struct {
	snapshot
	// marks holds fast-import's number for the new content of each changed path, or 0 for a removal.
	marks map[string]int
	blobs int
	rules rules

	importer *child
	stdin    io.WriteCloser
	// Its errors last, and Flush returns them.
	stream *bufio.Writer
}

func (d *draft) Has(name string) bool {
	if mark, changed := d.marks[name]; changed {
		return mark > 0
	}
	return d.entries[name].exists()
}

func (d *draft) Holds(name string, content []byte) bool {
	_, changed := d.marks[name]
	return !changed && d.entries[name].isFile() && isBlob(d.entries[name].id, content)
}

func (d *draft) Write(name string, content []byte) error {
	// fast-import would silently replace whatever is in the way.
	if e := d.entries[name]; e.exists() && !e.isFile() {
		return fmt.Errorf("%s is in the repository and is not a plain file", name)
	}
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if e := d.entries[parent]; e.exists() && !e.isDirectory() {
			return fmt.Errorf("%s is in the repository and is not a directory", parent)
		}
	}
	if err := d.rules.check(name, d.entries[name].exists()); err != nil {
		return err
	}
	if err := d.start(); err != nil {
		return err
	}
	d.blobs++
	d.marks[name] = d.blobs
	_, _ = fmt.Fprintf(d.stream, "blob\nmark :%d\ndata %d\n", d.blobs, len(content))
	_, _ = d.stream.Write(content)
	return nil
}

func (d *draft) Remove(name string) error {
	if !d.entries[name].isFile() {
		return nil
	}
	d.marks[name] = 0
	return d.start()
}

// Lock has nothing to do: an edit that another came before is made again.
func (d *draft) Lock() (func(), error) { return func() {}, nil }

func (d *draft) start() error {
	if d.importer == nil && d.err == nil {
		// With --done, a stream that a crash cuts short commits nothing.
		importer := d.git.command(d.ctx, "fast-import", "--quiet", "--force", "--done")
		if d.stdin, _, d.err = importer.pipes(); d.err == nil {
			d.importer, d.stream = importer, bufio.NewWriterSize(d.stdin, 64<<10)
		}
	}
	return d.err
}

// finish returns the new commit, or the one that it started from if nothing changed.
func (d *draft) finish(author, message string, editErr error) (string, error) {
	if editErr != nil {
		editErr = refusal{editErr}
	}
	err := errors.Join(d.Close(), d.rules.close())
	if d.importer == nil {
		return d.commit, cmp.Or(err, editErr)
	}
	if err == nil && editErr == nil {
		d.writeCommit(author, message)
	}
	_, _ = d.stream.WriteString("done\n")
	writeErr := errors.Join(d.stream.Flush(), d.stdin.Close())
	if err = cmp.Or(err, d.importer.finish(d.importer.Wait()), writeErr, editErr); err != nil {
		return "", err
	}
	return d.git.resolve(d.ctx, draftRef)
}

func (d *draft) writeCommit(author, message string) {
	_, _ = fmt.Fprintf(d.stream, "reset %s\ncommit %[1]s\ncommitter %s %d +0000\ndata %d\n%s\n", draftRef, author, time.Now().Unix(), len(message), message)
	if d.commit != "" {
		_, _ = fmt.Fprintf(d.stream, "from %s\n", d.commit)
	}
	for _, name := range slices.Sorted(maps.Keys(d.marks)) {
		if mark := d.marks[name]; mark == 0 {
			_, _ = fmt.Fprintf(d.stream, "D \"%s\"\n", pathEscaper.Replace(name))
		} else {
			_, _ = fmt.Fprintf(d.stream, "M 100644 :%d \"%s\"\n", mark, pathEscaper.Replace(name))
		}
	}
}

var pathEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
