package avisim

import (
	"maps"
	"slices"
)

// patch applies the API's own PATCH, whose body is keyed by the operation.
func (c *Controller) patch(o *object, in *call) error {
	if len(in.body) != 1 {
		return invalid("a PATCH needs exactly one of add, replace and delete")
	}
	doc := maps.Clone(o.doc)
	for operation := range in.body {
		apply, ok := patchOperations[operation]
		if !ok || in.body.child(operation) == nil {
			return invalid("%q is not a PATCH operation with an object", operation)
		}
		operand, _, err := c.store.resolveRefs(o.tenant, o.kind, in.body.child(operation))
		if err != nil {
			return err
		}
		for key := range operand {
			apply(doc, operand, key)
		}
	}
	body := renderRefs(doc, false)
	if err := c.schemas.check(o.kind, body, in.version); err != nil {
		return err
	}
	return c.store.update(o, body)
}

// patchOperations change one field of doc, without touching the stored lists.
var patchOperations = map[string]func(doc, operand document, key string){
	"replace": func(doc, operand document, key string) { doc[key] = operand[key] },
	"add": func(doc, operand document, key string) {
		if added := operand.list(key); added != nil {
			doc[key] = append(without(doc.list(key), added), added...)
		} else {
			doc[key] = operand[key]
		}
	},
	"delete": func(doc, operand document, key string) {
		if kept := without(doc.list(key), operand.list(key)); len(kept) > 0 {
			doc[key] = kept
		} else {
			delete(doc, key)
		}
	},
}

func without(items, patterns []node) []node {
	return slices.DeleteFunc(slices.Clone(items), func(item node) bool {
		return slices.ContainsFunc(patterns, func(pattern node) bool { return covers(item, pattern) })
	})
}

// covers reports whether item has all that pattern has, defaults being extra.
func covers(item, pattern node) bool {
	switch pattern := pattern.(type) {
	case document:
		doc, ok := item.(document)
		for key := range pattern {
			ok = ok && covers(doc[key], pattern[key])
		}
		return ok
	case []node:
		items, _ := item.([]node)
		return slices.EqualFunc(items, pattern, covers)
	}
	return item == pattern
}
