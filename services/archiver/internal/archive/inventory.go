package archive

import (
	"bytes"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// chooseLayout recognises katafygio's work by one of its files.
func chooseLayout(tree store.Tree, settings Settings) (Layout, error) {
	if settings.Layout != Auto {
		return settings.Layout, nil
	}
	// katafygio commits nothing in a run of under ten seconds.
	for _, files := range []store.Tree{tree, settings.Uncommitted} {
		if files == nil {
			continue
		}
		paths, err := files.Paths()
		if err != nil || slices.ContainsFunc(paths, func(path string) bool { return isKatafygios(files, path) }) {
			return Katafygio, err
		}
	}
	return Switchyard, nil
}

// Keys returns the objects that have files of ours, of the resources whose kinds are given.
func (a *Archive) Keys(kinds map[event.Resource]string) (keys []event.Key, err error) {
	directories, byKind := layout.Directories{}, map[string][]event.Resource{}
	for resource, kind := range kinds {
		directories.Add(resource)
		byKind[strings.ToLower(kind)] = append(byKind[strings.ToLower(kind)], resource)
	}
	paths, err := a.tree.Paths()
	for _, path := range paths {
		if !strings.HasSuffix(path, ".yaml") || !a.owns(path) {
			continue
		}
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
