// Package archive keeps objects in the files of a store.
package archive

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/kube"
)

// Settings say whose archive this is to be.
type Settings struct {
	ClusterID string
	Adoption  kube.Adoption
	Layout    Layout
	// Uncommitted, if it is set, has the files beside the commits, which are only read.
	Uncommitted store.Tree
}

// Archive is one edit of an archive.
type Archive struct {
	tree        store.Tree
	uncommitted store.Tree
	ledger      *ledger
	layout      Layout
	// note says what happened to the marker.
	note string
	// omissionsChanged says that the edit wrote the list of omissions.
	omissionsChanged bool
	// deletingSince has, for some of what the edit deletes, when the deletion began.
	deletingSince map[event.Key]string
	// credits are the trailers that name authors.
	credits []string
	// Changes lists what the edit has done so far.
	Changes []Change
}

// Open checks that the archive is this cluster's, and marks it so if it is new.
func Open(tree store.Tree, settings Settings) (*Archive, error) {
	m, err := readMarker(tree)
	if err != nil {
		return nil, err
	}
	a := &Archive{tree: tree, uncommitted: settings.Uncommitted, ledger: newLedger(tree), deletingSince: map[event.Key]string{}}
	if m.Format == 0 {
		m.Cluster = settings.ClusterID
		if m.Layout, err = chooseLayout(tree, settings); err != nil {
			return nil, err
		}
		a.note = fmt.Sprintf("Archive cluster %s in %s's layout", m.Cluster, m.Layout)
	}
	if settings.Layout != Auto && settings.Layout != m.Layout {
		return nil, fmt.Errorf("--layout is %s, but the archive has %s's", settings.Layout, m.Layout)
	}
	if m.Cluster != settings.ClusterID {
		if !settings.Adoption.Allows(settings.ClusterID) {
			return nil, fmt.Errorf("the archive is of cluster %s and this is %s: writing nothing; restore first if you mean to, then pass --adopt-cluster=%[2]s",
				m.Cluster, settings.ClusterID)
		}
		a.note, m.Cluster = fmt.Sprintf("Adopt cluster %s in place of %s", settings.ClusterID, m.Cluster), settings.ClusterID
	}
	if a.layout = m.Layout; m.Format < format {
		if err := a.adopt(m.Format > 0); err != nil {
			return nil, err
		}
		a.note, m.Format = cmp.Or(a.note, fmt.Sprint("Move the archive to format ", format)), format
	}
	if a.note != "" {
		err = tree.Write(markerPath, m.encode())
	}
	return a, err
}

// Content returns an object's file, or nothing if that cannot be read.
func (a *Archive) Content(key event.Key, kind string) []byte {
	content, _ := a.tree.Read(a.locate(key, kind))
	return content
}

// Object returns what an object's file holds, or nil.
func (a *Archive) Object(key event.Key, kind string) manifest.Object {
	return document.Only(a.Content(key, kind), nil).Object
}

// Put gives an object's file the content, unless it says the same already. It
// fails rather than replace a file that someone else wrote.
func (a *Archive) Put(key event.Key, kind string, content []byte) error {
	// This spares parsing the file to see whose it is.
	path, _ := layout.KatafygioPath(key, kind)
	if a.layout != Katafygio || !a.tree.Holds(path, content) {
		path = a.locate(key, kind)
	}
	exists := a.tree.Has(path)
	if exists && (a.tree.Holds(path, content) || a.holdsSameSecret(key, path, content)) {
		a.ledger.set(path, true) // A crash may have come between the file and the ledger.
		return nil
	}
	listed, err := a.ledger.has(path)
	switch {
	case err != nil:
		return err
	case exists && !listed && !a.tree.Holds(path, nil), !exists && a.isUncommittedStranger(path):
		return fmt.Errorf("%s: %w", path, errForeign)
	}
	if err := a.tree.Write(path, content); err != nil {
		return err
	}
	change := Change{Added, key, path}
	if a.ledger.set(path, true); exists {
		change.Verb = Updated
	}
	a.Changes = append(a.Changes, change)
	return nil
}

var errForeign = errors.New("a file that the archiver did not write is in the way: move it")

// isUncommittedStranger reports whether the checkout of a new file would replace someone's. The
// files of an archive that has lost its repository, or never had one, are not that.
func (a *Archive) isUncommittedStranger(path string) bool {
	if a.uncommitted == nil || !a.uncommitted.Has(path) || (a.layout == Katafygio && isKatafygios(a.uncommitted, path)) {
		return false
	}
	content, err := a.uncommitted.Read(path)
	return err != nil || !a.uncommitted.Has(markerPath) || !LooksGenerated(content)
}

// Finish ends the edit, and returns a message that says what it has changed.
func (a *Archive) Finish() (message string, err error) { return a.message(), a.ledger.save() }

func (a *Archive) holdsSameSecret(key event.Key, path string, content []byte) bool {
	if key.Resource != "secrets" {
		return false
	}
	held, _ := a.tree.Read(path) // What cannot be read has no digest.
	return sops.Digest(content) != "" && sops.Digest(content) == sops.Digest(held)
}

// Delete removes an object's file, if that is ours and does not hold something else.
func (a *Archive) Delete(key event.Key, kind string) error {
	path := a.locate(key, kind)
	if listed, err := a.ledger.has(path); err != nil || !listed {
		return err
	}
	if a.tree.Has(path) {
		if id, err := identify(a.tree, path); !id.is(key, kind) && !errors.Is(err, errDamaged) {
			return nil
		}
		if err := a.tree.Remove(path); err != nil {
			return err
		}
		a.Changes = append(a.Changes, Change{Deleted, key, path})
	}
	a.ledger.set(path, false)
	return nil
}

// DeleteDefinedBy removes the files of a CRD's objects. The CRD's own file must still be there.
func (a *Archive) DeleteDefinedBy(crd event.Key) error {
	id, _ := identify(a.tree, a.locate(crd, "CustomResourceDefinition")) // Without it there is no kind.
	kind := id.definedKind()
	if kind == "" {
		return nil
	}
	keys, err := a.Keys(map[event.Resource]string{event.Resource(crd.Name): kind})
	for _, key := range keys {
		err = errors.Join(err, a.Delete(key, kind))
	}
	return err
}

// locate returns where an object's file is, or should be. What katafygio's
// layout cannot tell apart, or cannot name, goes where our own would put it.
func (a *Archive) locate(key event.Key, kind string) string {
	own := layout.Path(key)
	legacy, portable := layout.KatafygioPath(key, kind)
	switch {
	case a.layout != Katafygio || legacy == "" || (a.tree.Has(own) && a.owns(own)):
		return own
	case !a.tree.Has(legacy) && portable && !a.isUncommittedStranger(legacy), a.tree.Has(legacy) && a.isFileOf(legacy, key, kind):
		return legacy
	}
	return own
}
