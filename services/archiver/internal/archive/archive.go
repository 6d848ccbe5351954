// Package archive keeps objects in the files of a store.
package archive

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/sops"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/layout"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
)

// Settings say whose archive this is to be.
type Settings struct {
	ClusterID string
	// AdoptCluster, if it is ClusterID, takes over another cluster's archive.
	AdoptCluster string
	Layout       Layout
}

// Archive is one edit of an archive.
type Archive struct {
	tree   store.Tree
	layout Layout
	// note says what happened to the marker.
	note string
	// Changes lists what the edit has done so far.
	Changes []Change
}

// Open checks that the archive is this cluster's, and marks it so if it is new.
func Open(tree store.Tree, settings Settings) (*Archive, error) {
	m, err := readMarker(tree)
	if err != nil {
		return nil, err
	}
	a := &Archive{tree: tree}
	if m.Format == 0 {
		m = marker{Format: format, Cluster: settings.ClusterID}
		if m.Layout, err = detectLayout(tree, settings.Layout); err != nil {
			return nil, err
		}
		a.note = fmt.Sprintf("Archive cluster %s in %s's layout", m.Cluster, m.Layout)
	}
	if settings.Layout != Auto && settings.Layout != m.Layout {
		return nil, fmt.Errorf("--layout is %s, but the archive has %s's", settings.Layout, m.Layout)
	}
	if m.Cluster != settings.ClusterID {
		if settings.AdoptCluster != settings.ClusterID {
			return nil, fmt.Errorf("the archive is of cluster %s and this is %s: writing nothing; restore first if you mean to, then pass --adopt-cluster=%[2]s",
				m.Cluster, settings.ClusterID)
		}
		a.note, m.Cluster = fmt.Sprintf("Adopt cluster %s in place of %s", settings.ClusterID, m.Cluster), settings.ClusterID
	}
	if a.layout = m.Layout; a.note != "" {
		err = tree.Write(markerPath, m.encode())
	}
	return a, err
}

// Put gives an object's file the content, unless it says the same already.
func (a *Archive) Put(key event.Key, kind string, content []byte) error {
	if legacy, _ := layout.KatafygioPath(key, kind); a.layout == Katafygio && a.tree.Holds(legacy, content) {
		return nil // This spares parsing the file to see whose it is.
	}
	path := a.locate(key, kind)
	verb := Added
	if a.tree.Has(path) {
		if verb = Updated; a.tree.Holds(path, content) || a.holdsSameSecret(key, path, content) {
			return nil
		}
	}
	return a.record(Change{verb, key}, a.tree.Write(path, content))
}

func (a *Archive) holdsSameSecret(key event.Key, path string, content []byte) bool {
	if key.Resource != "secrets" {
		return false
	}
	held, _ := a.tree.Read(path) // What cannot be read has no digest.
	return sops.Digest(content) != "" && sops.Digest(content) == sops.Digest(held)
}

// Delete removes an object's file, but not a file at that path that holds something else.
func (a *Archive) Delete(key event.Key, kind string) error {
	if path := a.locate(key, kind); a.tree.Has(path) && a.isFileOf(path, key) {
		return a.record(Change{Deleted, key}, a.tree.Remove(path))
	}
	return nil
}

func (a *Archive) record(change Change, err error) error {
	if err == nil {
		a.Changes = append(a.Changes, change)
	}
	return err
}

// locate returns where an object's file is, or should be. What katafygio's
// layout cannot tell apart, or cannot name, goes where our own would put it.
func (a *Archive) locate(key event.Key, kind string) string {
	own := layout.Path(key)
	legacy, portable := layout.KatafygioPath(key, kind)
	switch {
	case a.layout != Katafygio || legacy == "" || a.tree.Has(own):
		return own
	case !a.tree.Has(legacy) && portable, a.tree.Has(legacy) && a.isFileOf(legacy, key):
		return legacy
	}
	return own
}

var errDamaged = errors.New("the file is empty or does not parse")

// identity is what a file says that it holds.
type identity struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name string `yaml:"name"`
	} `yaml:"metadata"`
}

func identify(files store.Files, path string) (id identity, err error) {
	content, err := files.Read(path)
	if err == nil && (len(content) == 0 || yaml.Unmarshal(content, &id) != nil) {
		err = errDamaged
	}
	return id, err
}

func (id identity) is(key event.Key) bool {
	group, _ := key.Resource.Split()
	held, _, grouped := strings.Cut(id.APIVersion, "/")
	if !grouped {
		held = ""
	}
	// Old repositories have Ingresses and others under the group that they have since left.
	return id.Metadata.Name == key.Name && (held == group || held == "extensions")
}

// isFileOf counts a file that does not parse as a damaged one of ours.
func (a *Archive) isFileOf(path string, key event.Key) bool {
	id, err := identify(a.tree, path)
	return errors.Is(err, errDamaged) || (err == nil && id.is(key))
}
