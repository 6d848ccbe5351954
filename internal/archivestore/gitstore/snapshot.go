package gitstore

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// entry is a path's mode and object in a commit, and in a diff those before.
type entry struct{ mode, id, wasMode, was string }

func (e entry) exists() bool      { return strings.Trim(e.mode, "0") != "" }
func (e entry) isFile() bool      { return strings.HasPrefix(e.mode, "100") }
func (e entry) isDirectory() bool { return e.mode == "040000" }

// diff returns the entries, directories included, that differ between two
// commits, as the second has them. Either may be "" for no commit.
func (g git) diff(ctx context.Context, from, to string) (map[string]entry, error) {
	if from == "" || to == "" {
		empty, err := g.run(ctx, "hash-object", "-t", "tree", "--stdin")
		if err != nil {
			return nil, err
		}
		from, to = cmp.Or(from, empty), cmp.Or(to, empty)
	}
	listing, err := g.run(ctx, "diff-tree", "-r", "-t", "-z", "--no-renames", "--raw", from, to)
	changes := map[string]entry{}
	for fields := strings.Split(listing, "\x00"); len(fields) > 1; fields = fields[2:] {
		// ":<old mode> <new mode> <old id> <new id> <status>". A file that became a directory has two.
		if parts, path := strings.Fields(fields[0]), fields[1]; !changes[path].exists() {
			changes[path] = entry{mode: parts[1], id: parts[3], wasMode: strings.TrimPrefix(parts[0], ":"), was: parts[2]}
		}
	}
	return changes, err
}

// listing is the entries of one commit.
type listing struct {
	commit  string
	entries map[string]entry
}

// moveTo costs as much as the two commits differ.
func (l *listing) moveTo(ctx context.Context, g git, commit string) error {
	if commit == l.commit {
		return nil
	}
	changes, err := g.diff(ctx, l.commit, commit)
	if err != nil {
		return err
	}
	if l.commit = commit; l.entries == nil {
		l.entries = map[string]entry{}
	}
	for path, e := range changes {
		// The copies let go of git's whole output.
		if l.entries[strings.Clone(path)] = (entry{mode: strings.Clone(e.mode), id: strings.Clone(e.id)}); !e.exists() {
			delete(l.entries, path)
		}
	}
	return nil
}

// snapshot reads the files of a commit.
type snapshot struct {
	ctx context.Context
	git git
	listing

	reader   *child
	requests io.WriteCloser
	replies  *bufio.Reader
	// err is a failure of git, after which no answer of the snapshot counts.
	err error
}

func (s *snapshot) Paths() ([]string, error) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.entries)), func(path string) bool { return !s.entries[path].isFile() }), nil
}

func (s *snapshot) Read(path string) (content []byte, err error) {
	if !s.entries[path].isFile() {
		return nil, fs.ErrNotExist
	}
	if s.err != nil {
		return nil, s.err
	}
	if content, err = s.readBlob(s.entries[path].id); !errors.Is(err, store.ErrTooLarge) {
		s.err = err
	}
	return content, err
}

func (s *snapshot) readBlob(id string) ([]byte, error) {
	if s.reader == nil {
		reader := s.git.command(s.ctx, "cat-file", "--batch")
		requests, replies, err := reader.pipes()
		if err != nil {
			return nil, err
		}
		s.reader, s.requests, s.replies = reader, requests, bufio.NewReader(replies)
	}
	if _, err := fmt.Fprintln(s.requests, id); err != nil {
		return nil, err
	}
	header, err := s.replies.ReadString('\n')
	var size int
	if err == nil {
		_, err = fmt.Sscanf(header, id+" blob %d", &size)
	}
	if err != nil {
		return nil, fmt.Errorf("read object %s: %q: %w", id, header, err)
	}
	if size > store.MaxFileBytes { // A new reader costs less than the rest of this reply.
		s.reader.cancel()
		_ = s.reader.finish(s.reader.Wait())
		s.reader = nil
		return nil, store.ErrTooLarge
	}
	content := make([]byte, size+1) // A newline follows.
	_, err = io.ReadFull(s.replies, content)
	return content[:size], err
}

// Close returns any failure of git since the snapshot was made.
func (s *snapshot) Close() error {
	if s.reader == nil {
		return s.err
	}
	_ = s.requests.Close()
	return errors.Join(s.err, s.reader.finish(s.reader.Wait()))
}

// isBlob reports whether content is what an object ID, of either hash function, stands for.
func isBlob(id string, content []byte) bool {
	hash := sha1.New()
	if len(id) == 2*sha256.Size {
		hash = sha256.New()
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil)) == id
}
