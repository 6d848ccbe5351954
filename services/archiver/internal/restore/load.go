package restore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/switchyard-k8s/switchyard/internal/manifest"
	"github.com/switchyard-k8s/switchyard/internal/sops"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
)

// maxFileBytes is well above the largest object that Kubernetes stores, however it is escaped.
const maxFileBytes = 64 << 20

// item is one object of the archive. Its content says what it is, not its path.
type item struct {
	object manifest.Object
	file   string
	// err is why the object cannot be restored, should it be selected.
	err error
	// supporting marks an object that was not asked for and that others need. It is only ever created.
	supporting bool
}

func (it *item) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: manifest.Group(it.object), Kind: manifest.String(it.object, "kind")}
}

func (it *item) namespace() string { return manifest.String(it.object, "metadata", "namespace") }

func (it *item) name() string { return manifest.String(it.object, "metadata", "name") }

func (it *item) String() string {
	return strings.ToLower(it.groupKind().String()) + " " + strings.TrimPrefix(it.namespace()+"/"+it.name(), "/")
}

// load reads every object. A file that it cannot read is a failure, and the rest go on.
func load(files store.Files, identities []age.Identity, report *report) (items []*item, err error) {
	if err := archive.CheckFormat(files); err != nil {
		return nil, err
	}
	paths, err := files.Paths()
	for _, file := range paths {
		// Hidden files are the repository's own, such as its CI settings.
		if strings.Contains("/"+file, "/.") || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file))) {
			continue
		}
		content, err := files.Read(file)
		var found []*item
		if err == nil {
			found, err = parse(content, identities)
		}
		switch {
		case err != nil:
			report.fail(file, err)
		case len(bytes.TrimSpace(content)) == 0:
			report.fail(file, errors.New("the file is empty"))
		case len(found) == 0:
			report.say("ignored   %s: it holds no Kubernetes object", file)
		}
		for _, it := range found {
			it.file = file
		}
		items = append(items, found...)
	}
	return items, err
}

// parse takes several documents, and Lists, as kubectl does.
func parse(content []byte, identities []age.Identity) (items []*item, err error) {
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("the file has %d bytes, and the limit is %d", len(content), maxFileBytes)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, err
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode {
			continue
		}
		it := &item{}
		if sops.IsSealed(root) {
			if it.err = sops.Open(root, identities); errors.Is(it.err, sops.ErrNoIdentity) {
				it.err = fmt.Errorf("%w: see --age-identity-file", it.err)
			}
		}
		if it.object, err = toObject(root); err != nil {
			return nil, err
		}
		found := []*item{it}
		if members := manifest.Maps(it.object, "items"); strings.HasSuffix(it.groupKind().Kind, "List") && it.name() == "" {
			found = nil
			for _, member := range members {
				found = append(found, &item{object: member, err: it.err})
			}
		}
		for _, it := range found {
			if isObject, err := checkIdentity(it); err != nil {
				return nil, fmt.Errorf("line %d: %w", root.Line, err)
			} else if isObject {
				items = append(items, it)
			}
		}
	}
}

// checkIdentity tells an object from other YAML, such as a kustomization, and from a broken object.
func checkIdentity(it *item) (isObject bool, err error) {
	metadata := manifest.Map(it.object, "metadata")
	for _, holder := range []manifest.Object{it.object, metadata} {
		for key, value := range holder {
			for _, field := range []string{"apiVersion", "kind", "metadata", "namespace"} {
				if text, isText := value.(string); key == field && isText {
					holder[key] = strings.TrimSpace(text)
				} else if key != field && strings.EqualFold(strings.TrimSpace(key), field) && holder[field] == nil {
					return false, fmt.Errorf("%q must be spelled %q", key, field)
				}
			}
		}
	}
	switch kind := it.groupKind(); {
	case metadata == nil && (kind.Kind == "" || it.object["apiVersion"] == nil), kind.Group == "kustomize.config.k8s.io":
		return false, nil
	case manifest.String(it.object, "apiVersion") == "" || kind.Kind == "" || it.name() == "":
		return false, errors.New("an object needs apiVersion, kind and metadata.name, as strings")
	case metadata["namespace"] != nil && metadata["namespace"] != it.namespace():
		return false, errors.New("metadata.namespace must be a string: quote it")
	}
	return true, nil
}
