// Package document reads the objects in a file, as kubectl would, at a bounded cost.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
)

// Document is one object of a file.
type Document struct {
	Object manifest.Object
	// Sealed is why its values are still encrypted, or nil.
	Sealed error
}

// Parse passes found each object of a file that may have several documents, and Lists.
func Parse(content []byte, identities []age.Identity, found func(Document) error) error {
	count := 0
	counted := func(d Document) error {
		if count++; count > maxObjects {
			return fmt.Errorf("the file has more than %d objects", maxObjects)
		}
		return found(d)
	}
	if len(content) > splitBytes {
		if items, isList := splitList(content); isList {
			return parseItems(items, counted)
		}
	}
	return decode(content, func(root *yaml.Node) error {
		if root.Kind != yaml.MappingNode {
			return nil
		}
		return parseRoot(root, identities, counted)
	})
}

// Only returns the object of a file that the archiver wrote, or the zero Document if it holds none or several.
func Only(content []byte, identities []age.Identity) (only Document) {
	err := Parse(content, identities, func(d Document) error {
		if only.Object != nil {
			return errors.New("several objects")
		}
		only = d
		return nil
	})
	if err != nil {
		return Document{}
	}
	return only
}

// Node returns a file's one document, which must be a mapping, as it is written.
func Node(content []byte) (only *yaml.Node, err error) {
	errNotOne := errors.New("the file is not one mapping")
	err = decodeDocuments(content, func(document *yaml.Node) error {
		if only != nil || document.Content[0].Kind != yaml.MappingNode {
			return errNotOne
		}
		only = document
		return nil
	})
	if err == nil && only == nil {
		err = errNotOne
	}
	return only, err
}

// decode passes each document's root.
func decode(content []byte, each func(root *yaml.Node) error) error {
	return decodeDocuments(content, func(document *yaml.Node) error { return each(document.Content[0]) })
}

func decodeDocuments(content []byte, each func(*yaml.Node) error) error {
	input := &meter{reader: bytes.NewReader(content)}
	for decoder := yaml.NewDecoder(input); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if input.exceeded != nil {
			// Or the next such file would be parsed on top of what this one has left.
			debug.FreeOSMemory()
			return input.exceeded
		} else if err != nil {
			return err
		}
		input.release(&document)
		if err := each(&document); err != nil {
			return err
		}
	}
}

func parseRoot(root *yaml.Node, identities []age.Identity, found func(Document) error) error {
	var sealed error
	if sops.IsSealed(root) {
		sealed = sops.Open(root, identities)
	}
	object, err := toObject(root)
	if err != nil {
		return err
	}
	objects := []manifest.Object{object}
	if isList(object) {
		objects = manifest.Maps(object, "items")
	}
	for _, object := range objects {
		isObject, err := checkIdentity(object)
		if err != nil {
			return fmt.Errorf("line %d: %w", root.Line, err)
		}
		if !isObject {
			continue
		}
		if err := found(Document{object, sealed}); err != nil {
			return err
		}
	}
	return nil
}

func isList(object manifest.Object) bool {
	return strings.HasSuffix(manifest.String(object, "kind"), "List") && manifest.String(object, "metadata", "name") == ""
}

// checkIdentity tells an object from other YAML, such as a kustomization, and from a broken object.
func checkIdentity(object manifest.Object) (isObject bool, err error) {
	metadata := manifest.Map(object, "metadata")
	for _, holder := range []manifest.Object{object, metadata} {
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
	switch kind := manifest.String(object, "kind"); {
	case metadata == nil && (kind == "" || object["apiVersion"] == nil), manifest.Group(object) == "kustomize.config.k8s.io":
		return false, nil
	case manifest.String(object, "apiVersion") == "" || kind == "" || manifest.String(metadata, "name") == "":
		return false, errors.New("an object needs apiVersion, kind and metadata.name, as strings")
	case metadata["namespace"] != nil && metadata["namespace"] != manifest.String(metadata, "namespace"):
		return false, errors.New("metadata.namespace must be a string: quote it")
	}
	return true, nil
}
