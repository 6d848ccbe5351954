package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/history"
)

const mayHaveChanged = "(hidden, may have changed)"

// change is what happened to one object.
type change struct {
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Verb is added, updated, deleted, or unreadable for a file that is still there.
	Verb       string `json:"change"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Authors are those that are known, in a log.
	Authors []event.Author `json:"authors,omitempty"`
	// Fields are given for an update.
	Fields []fieldChange `json:"fields,omitempty"`
}

// compare reports false if nothing differs.
func compare(before, after history.Version) (c change, differs bool) {
	object := after.Object
	switch {
	case before.Object == nil:
		c.Verb = "added"
	case after.Object == nil:
		c.Verb, object = "deleted", before.Object
	default:
		c.Verb, c.Fields = "updated", compareFields(credential.Mask(before.Object, after.Object, before.Concealed))
	}
	c.APIVersion, c.Kind = manifest.String(object, "apiVersion"), manifest.String(object, "kind")
	c.Namespace, c.Name = manifest.String(object, "metadata", "namespace"), manifest.String(object, "metadata", "name")
	// That annotation only repeats the rest.
	c.Fields = slices.DeleteFunc(c.Fields, func(f fieldChange) bool { return strings.HasSuffix(f.Path, manifest.LastAppliedAnnotation) })
	for i, f := range c.Fields {
		if f.After == credential.HiddenChanged && (before.Sealed || after.Sealed) {
			c.Fields[i].After = mayHaveChanged
		}
	}
	return c, object != nil && (c.Verb != "updated" || len(c.Fields) > 0)
}
