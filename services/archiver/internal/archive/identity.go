package archive

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
)

var errDamaged = errors.New("the file is empty or does not parse")

// identity is what a file says that it holds.
type identity struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Namespace string `yaml:"namespace"`
		Name      string `yaml:"name"`
	} `yaml:"metadata"`
	// Spec is read only of a CRD, as other kinds may have anything there.
	Spec yaml.Node `yaml:"spec"`
}

// identify returns the zero identity with its error.
func identify(files store.Files, path string) (id identity, err error) {
	content, err := files.Read(path)
	if err == nil && (len(content) == 0 || yaml.Unmarshal(content, &id) != nil) {
		return identity{}, errDamaged
	}
	return id, err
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
	return err == nil && id.is(key, kind)
}
