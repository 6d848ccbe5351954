package archive

import (
	"bytes"
	"context"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/layout"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
)

func chooseLayout(ctx context.Context, files store.Files, settings Settings) (chosen Layout, err error) {
	if settings.Layout != Auto {
		return settings.Layout, nil
	}
	if chosen, err = detectLayout(files); err != nil || chosen == Katafygio || settings.Uncommitted == nil {
		return chosen, err
	}
	// katafygio commits nothing in a run of under ten seconds.
	err = settings.Uncommitted.Update(ctx, func(files store.Tree) (_ string, err error) {
		chosen, err = detectLayout(files)
		return "", err
	})
	return chosen, err
}

// detectLayout recognises katafygio's work by one file that is named for what it holds.
func detectLayout(files store.Files) (Layout, error) {
	paths, err := files.Paths()
	for _, path := range paths {
		if namespace, kind, name, ok := layout.ParseKatafygio(path); ok {
			if id, _ := identify(files, path); strings.ToLower(id.Kind) == kind && id.Metadata.Name == name && id.Metadata.Namespace == namespace {
				return Katafygio, nil
			}
		}
	}
	return Switchyard, err
}

// Keys returns the objects that have files, of the resources whose kinds are given.
func (a *Archive) Keys(kinds map[event.Resource]string) (keys []event.Key, err error) {
	directories, byKind := layout.Directories{}, map[string][]event.Resource{}
	for resource, kind := range kinds {
		directories.Add(resource)
		byKind[strings.ToLower(kind)] = append(byKind[strings.ToLower(kind)], resource)
	}
	paths, err := a.tree.Paths()
	for _, path := range paths {
		if key, ok := layout.Parse(path, directories); ok {
			if key.Name == "" {
				id, _ := identify(a.tree, path) // Without a name it fails the comparison.
				key.Name = id.Metadata.Name
			}
			if layout.Path(key) == path {
				keys = append(keys, key)
			}
		} else if namespace, kind, name, ok := layout.ParseKatafygio(path); ok && a.layout == Katafygio {
			for _, resource := range byKind[kind] {
				if key := (event.Key{Resource: resource, Namespace: namespace, Name: name}); len(byKind[kind]) == 1 || a.isFileOf(path, key, kind) {
					keys = append(keys, key)
				}
			}
		}
	}
	return keys, err
}

// ClearSecrets counts the Secrets that katafygio left unencrypted.
func (a *Archive) ClearSecrets() (count int, err error) {
	if a.layout != Katafygio {
		return 0, nil
	}
	paths, err := a.tree.Paths()
	for _, path := range paths {
		if _, kind, _, ok := layout.ParseKatafygio(path); ok && kind == "secret" {
			if content, err := a.tree.Read(path); err == nil && !bytes.Contains(content, []byte("\nsops:")) {
				count++
			}
		}
	}
	return count, err
}
