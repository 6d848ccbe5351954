package omission

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

const (
	// Path is hidden and has no .yaml, so that no restore, sweep or kubectl apply takes it for an object.
	Path = ".switchyard-omissions"
	// signature begins every format of the file, and tells it from someone else's.
	signature = "# Written by the Switchyard archiver"
	format    = 1
)

// What Read fails with, besides fs.ErrNotExist and the store's own errors.
var (
	ErrForeign = errors.New(Path + " was not written by the archiver")
	ErrDamaged = errors.New(Path + " is damaged")
	ErrNewer   = errors.New(Path + " has the format of a newer release")
)

type file struct {
	Format    int      `yaml:"format"`
	Truncated []Reason `yaml:"truncated,omitempty"`
	Omissions []Entry  `yaml:"omissions"`
}

// Encode returns the list's file.
func (l List) Encode() ([]byte, error) {
	out := bytes.NewBufferString(signature + ", which undoes edits: what this archive lacks, and why.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(file{Format: format, Truncated: l.Truncated, Omissions: l.Entries()}), encoder.Close())
	return out.Bytes(), err
}

// Read returns an archive's list, and its file.
func Read(files store.Files) (List, []byte, error) {
	content, err := files.Read(Path)
	if err != nil {
		return List{}, nil, err
	}
	list, err := decode(content)
	return list, content, err
}

func decode(content []byte) (List, error) {
	// An empty file is what a power cut leaves of ours.
	if len(content) > 0 && !bytes.HasPrefix(bytes.TrimPrefix(content, []byte("\ufeff")), []byte(signature)) {
		return List{}, ErrForeign
	}
	var f file
	switch err := yaml.Unmarshal(content, &f); {
	case f.Format > format:
		return List{}, ErrNewer
	case err != nil:
		return List{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	case f.Format != format || len(f.Omissions) == 0: // No archive has everything: see [Status].
		return List{}, ErrDamaged
	}
	var omissions []Omission
	for _, entry := range f.Omissions {
		if len(entry.Items) == 0 {
			omissions = append(omissions, New(entry.Cause, ""))
		}
		for _, item := range entry.Items {
			omissions = append(omissions, New(entry.Cause, item))
		}
	}
	return List{Truncated: f.Truncated}.Next(omissions), nil
}
