package archive

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// ledger lists the files that the archiver wrote, which are the only ones that it
// changes or removes. It has a page for each directory, so an edit costs what it touches.
type ledger struct {
	tree store.Tree
	// pages holds, by directory, the names as they were read.
	pages map[string]map[string]bool
	// changes holds, by directory, whether each name that the edit has touched is to be listed.
	changes map[string]map[string]bool
}

func newLedger(tree store.Tree) *ledger {
	return &ledger{tree: tree, pages: map[string]map[string]bool{}, changes: map[string]map[string]bool{}}
}

func pageOf(dir string) string {
	if dir == "." {
		dir = "_top"
	}
	return store.LedgerDir + "/" + dir + ".txt"
}

// Owned returns a test for the files that the archiver wrote, which is quick for paths in order.
// All pass in an archive from before there were ledgers.
func Owned(files store.Files, paths []string) func(file string) bool {
	hasLedger := slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, store.LedgerDir+"/") })
	var (
		dir   string
		names map[string]bool
	)
	return func(file string) bool {
		if path.Dir(file) != dir {
			dir = path.Dir(file)
			names, _ = readPage(files, dir) // What cannot be read lists nothing.
		}
		return !hasLedger || names[path.Base(file)]
	}
}

func readPage(files store.Files, dir string) (map[string]bool, error) {
	content, err := files.Read(pageOf(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]bool{}
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if name := strings.TrimSpace(line); name != "" {
			names[name] = true
		}
	}
	return names, nil
}

func (l *ledger) has(file string) (listed bool, err error) {
	dir, name := path.Dir(file), path.Base(file)
	if listed, changed := l.changes[dir][name]; changed {
		return listed, nil
	}
	if l.pages[dir] == nil {
		l.pages[dir], err = readPage(l.tree, dir)
	}
	return l.pages[dir][name], err
}

func (l *ledger) set(file string, listed bool) {
	if was, err := l.has(file); err == nil && was == listed {
		return
	}
	dir := path.Dir(file)
	if l.changes[dir] == nil {
		l.changes[dir] = map[string]bool{}
	}
	l.changes[dir][path.Base(file)] = listed
}

// save reads each page again, as replicas may share a plain directory.
func (l *ledger) save() error {
	if len(l.changes) == 0 {
		return nil
	}
	unlock, err := l.tree.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	for dir, changes := range l.changes {
		names, err := readPage(l.tree, dir)
		if err != nil {
			return err
		}
		maps.Copy(names, changes)
		if maps.DeleteFunc(names, func(_ string, listed bool) bool { return !listed }); len(names) == 0 {
			err = l.tree.Remove(pageOf(dir))
		} else {
			err = l.tree.Write(pageOf(dir), []byte(strings.Join(slices.Sorted(maps.Keys(names)), "\n")+"\n"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
