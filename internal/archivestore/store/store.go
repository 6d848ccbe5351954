// Package store is where an archive's files are kept.
package store

import (
	"context"
	"errors"
	"fmt"
)

// LedgerDir holds the lists of the files that the archiver wrote.
const LedgerDir = ".switchyard-files"

// MaxFileBytes is well above the largest object that Kubernetes stores, however it is escaped.
const MaxFileBytes = 64 << 20

// ErrTooLarge is the result of reading a file that has more.
var ErrTooLarge = fmt.Errorf("the file has more than %d MiB", MaxFileBytes>>20)

// ErrRefused is for an edit that the store received and would not keep, perhaps for what is in one of its files.
var ErrRefused = errors.New("the remote refused the commit")

// Files is a set of files at one moment. Paths are relative, with slashes.
type Files interface {
	// Paths lists the regular files, in order.
	Paths() ([]string, error)
	// Read fails with fs.ErrNotExist if there is no such file, and with ErrTooLarge before it reads one.
	Read(path string) ([]byte, error)
}

// Tree is the current files, open for change.
type Tree interface {
	Files
	Has(path string) bool
	// Holds reports whether the file exists with exactly that content.
	Holds(path string, content []byte) bool
	Write(path string, content []byte) error
	Remove(path string) error
	// Lock is for a file that several processes read, change and write back. It
	// keeps out other callers of Lock, where the store would not notice them.
	Lock() (unlock func(), err error)
}

// Edit changes a tree, and returns a message that says how.
type Edit func(Tree) (message string, err error)

// Store keeps a tree that several processes may change.
type Store interface {
	// Update returns nil once the edit's changes are kept. It calls edit again,
	// on the newer files, if another process changed them meanwhile.
	Update(ctx context.Context, edit Edit) error
}

// DryRun is a Store that lets edits read and drops their changes.
type DryRun struct{ Store }

// Update implements [Store].
func (d DryRun) Update(ctx context.Context, edit Edit) error {
	return d.Store.Update(ctx, func(tree Tree) (string, error) { return edit(readOnly{tree}) })
}

type readOnly struct{ Tree }

func (readOnly) Write(string, []byte) error { return nil }
func (readOnly) Remove(string) error        { return nil }
func (readOnly) Lock() (func(), error)      { return func() {}, nil }
