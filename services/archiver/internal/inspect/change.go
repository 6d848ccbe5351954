package inspect

import (
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

const mayHaveChanged = "(hidden, may have changed)"

// change is what happened to one object.
type change struct {
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Verb is added, updated or deleted.
	Verb       string `json:"change"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Fields are given for an update.
	Fields []fieldChange `json:"fields,omitempty"`
}

// version is one state of an object. Its zero value is the object's absence.
type version struct {
	object manifest.Object
	// sealed says that it is a Secret whose values are still encrypted.
	sealed bool
	// concealed is the object as its file has it, if decrypting changes it.
	concealed manifest.Object
}

func parseVersion(content []byte, identities []age.Identity) version {
	d := document.Only(content, identities)
	if d.Object != nil {
		manifest.CleanFile(d.Object)
	}
	if d.Sealed != nil {
		delete(d.Object, "sops")
	}
	return version{object: d.Object, sealed: d.Sealed != nil}
}

// compare reports false if nothing differs.
func compare(before, after version) (c change, differs bool) {
	object := after.object
	switch {
	case before.object == nil:
		c.Verb = "added"
	case after.object == nil:
		c.Verb, object = "deleted", before.object
	default:
		c.Verb, c.Fields = "updated", compareFields(credential.Mask(before.object, after.object, before.concealed))
	}
	c.APIVersion, c.Kind = manifest.String(object, "apiVersion"), manifest.String(object, "kind")
	c.Namespace, c.Name = manifest.String(object, "metadata", "namespace"), manifest.String(object, "metadata", "name")
	// That annotation only repeats the rest.
	c.Fields = slices.DeleteFunc(c.Fields, func(f fieldChange) bool { return strings.HasSuffix(f.Path, manifest.LastAppliedAnnotation) })
	for i, f := range c.Fields {
		if f.After == credential.HiddenChanged && (before.sealed || after.sealed) {
			c.Fields[i].After = mayHaveChanged
		}
	}
	return c, object != nil && (c.Verb != "updated" || len(c.Fields) > 0)
}
