package archive

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

var errDamaged = errors.New("the file is empty or does not parse")

// identity is what a file says that it holds.
type identity struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Namespace string `yaml:"namespace"`
		Name      string `yaml:"name"`
		UID       string `yaml:"uid"`
		// Created may be there and null.
		Created yaml.Node `yaml:"creationTimestamp"`
	} `yaml:"metadata"`
	// Spec is read only of a CRD, as other kinds may have anything there.
	Spec yaml.Node `yaml:"spec"`
}

// identify returns the zero identity with its error.
func identify(files store.Files, path string) (id identity, err error) {
	content, err := files.Read(path)
	if err != nil {
		return id, err
	}
	if node, err := document.Node(content); err != nil || node.Decode(&id) != nil {
		return identity{}, errDamaged
	}
	return id, nil
}

// is takes any kind if none is given.
func (id identity) is(key event.Key, kind string) bool {
	group, _ := key.Resource.Split()
	held, _, grouped := strings.Cut(id.APIVersion, "/")
	if !grouped {
		held = ""
	}
	// Old repositories have Ingresses and others under the group that they have since left.
	return id.Metadata.Name == key.Name && id.Metadata.Namespace == key.Namespace &&
		(kind == "" || strings.EqualFold(id.Kind, kind)) && (held == group || held == "extensions")
}

// definedKind returns the kind that a CRD defines, or "".
func (id identity) definedKind() string {
	var spec struct{ Names struct{ Kind string } }
	_ = id.Spec.Decode(&spec)
	return spec.Names.Kind
}

func (a *Archive) isFileOf(path string, key event.Key, kind string) bool {
	id, err := identify(a.tree, path)
	return err == nil && id.is(key, kind) && a.owns(path)
}

// owns is false if the ledger cannot be read.
func (a *Archive) owns(path string) bool {
	listed, _ := a.ledger.has(path)
	return listed
}
