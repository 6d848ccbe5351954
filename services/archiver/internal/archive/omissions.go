package archive

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

// ReviseOmissions replaces the archive's list of omissions with what revise makes
// of it, and returns that. A list that is missing or damaged is passed as empty.
// A file that is someone else's, or of a newer format, is left alone and is an error.
func (a *Archive) ReviseOmissions(revise func(omission.List) omission.List) (omission.List, error) {
	unlock, err := a.tree.Lock()
	if err != nil {
		return omission.List{}, err
	}
	defer unlock()
	list, held, err := readOmissions(a.tree)
	// The checkout of the commit would replace it.
	if err == nil && held == nil && a.uncommitted != nil {
		_, _, err = readOmissions(a.uncommitted)
	}
	if err != nil {
		return omission.List{}, err
	}
	list = revise(list)
	content, err := list.Encode()
	if err == nil && !bytes.Equal(content, held) {
		err = a.tree.Write(omission.Path, content)
		a.omissionsChanged = err == nil
	}
	return list, err
}

// readOmissions fails unless the file may be written.
func readOmissions(tree store.Tree) (omission.List, []byte, error) {
	list, content, err := omission.Read(tree)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && tree.Has(omission.Path): // A link, or a directory.
		err = omission.ErrForeign
	case missing, errors.Is(err, omission.ErrDamaged):
		err = nil
	}
	return list, content, err
}
