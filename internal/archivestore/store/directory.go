package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	temporaryPrefix = ".switchyard-partial-"
	// abandonedAfter is when a partial file can only be that of a killed process.
	abandonedAfter = 10 * time.Minute
	lockPoll       = 5 * time.Millisecond
)

// Directory keeps plain files, with no history. It never follows a link out of itself.
type Directory string

// Update implements [Store]. The directory is created by the first write.
func (d Directory) Update(ctx context.Context, edit Edit) error {
	tree, err := d.Open(ctx)
	if err != nil {
		return err
	}
	_, err = edit(tree)
	return errors.Join(err, tree.Close())
}

// Open returns the directory's files. Writes fail once ctx has ended.
func (d Directory) Open(ctx context.Context) (*DirectoryTree, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &DirectoryTree{ctx: ctx, name: string(d), root: root}, nil
}

// DirectoryTree is the [Tree] of a [Directory].
type DirectoryTree struct {
	ctx  context.Context
	name string
	// root is nil while the directory does not exist.
	root *os.Root
}

// Close releases the directory.
func (t *DirectoryTree) Close() error {
	if t.root == nil {
		return nil
	}
	return t.root.Close()
}

// Paths implements [Files].
func (t *DirectoryTree) Paths() (paths []string, err error) {
	if t.root == nil {
		return nil, nil
	}
	err = fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name != "." && errors.Is(err, fs.ErrNotExist): // Another replica has just emptied it.
		case err != nil:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".git") || name == "lost+found"):
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), temporaryPrefix):
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = t.root.Remove(name) // If it stays, it does no harm.
			}
		case entry.Type().IsRegular():
			paths = append(paths, name)
		}
		return nil
	})
	return paths, err
}

// Read implements [Files].
func (t *DirectoryTree) Read(name string) ([]byte, error) {
	if t.root == nil {
		return nil, fs.ErrNotExist
	}
	if info, err := t.root.Stat(name); err == nil && info.Size() > MaxFileBytes {
		return nil, ErrTooLarge
	}
	return t.root.ReadFile(name)
}

// Has implements [Tree].
func (t *DirectoryTree) Has(name string) bool {
	if t.root == nil {
		return false
	}
	_, err := t.root.Lstat(name)
	return err == nil
}

// Holds implements [Tree].
func (t *DirectoryTree) Holds(name string, content []byte) bool {
	held, err := t.Read(name)
	return err == nil && bytes.Equal(held, content)
}

// Write implements [Tree]. A reader sees the old file or the new one, never a part.
func (t *DirectoryTree) Write(name string, content []byte) (err error) {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	if t.root == nil {
		if err := os.MkdirAll(t.name, 0o700); err != nil {
			return err
		}
		if t.root, err = os.OpenRoot(t.name); err != nil {
			return err
		}
	}
	temporary := path.Join(path.Dir(name), temporaryPrefix+rand.Text())
	if err = t.root.WriteFile(temporary, content, 0o600); errors.Is(err, fs.ErrNotExist) {
		if err = t.root.MkdirAll(path.Dir(name), 0o700); err == nil {
			err = t.root.WriteFile(temporary, content, 0o600)
		}
	}
	if err == nil {
		err = t.root.Rename(temporary, name)
	}
	if err != nil {
		_ = t.root.Remove(temporary)
	}
	return err
}

// Remove implements [Tree]. It also removes the directories that this empties.
func (t *DirectoryTree) Remove(name string) error {
	if err := t.ctx.Err(); err != nil || t.root == nil {
		return err
	}
	if err := t.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for name = path.Dir(name); name != "." && t.root.Remove(name) == nil; {
		name = path.Dir(name)
	}
	return nil
}

// Lock implements [Tree]. A file system that has no locks for directories, as
// NFS may not, does without: an archive is better than none.
func (t *DirectoryTree) Lock() (unlock func(), err error) {
	if t.root == nil {
		return func() {}, nil
	}
	dir, err := t.root.Open(".")
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if !backoff.Sleep(t.ctx, lockPoll) {
			return nil, errors.Join(t.ctx.Err(), dir.Close())
		}
	}
	return func() { _ = dir.Close() }, nil
}
