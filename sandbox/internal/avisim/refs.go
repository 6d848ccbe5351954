package avisim

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// advertisedBase is in every URL of a reply. It resolves nowhere, as the name
// that a Controller has for itself may not: a client must keep to its own.
const advertisedBase = "https://controller.invalid"

func refByName(kind, name string) string { return "/api/" + kind + "/?name=" + url.QueryEscape(name) }

func notFound(status int, kind, which string) error {
	return refuse(status, "%s object not found! (%s)", cmp.Or(kinds[kind].model, kind), which)
}

// resolveRefs copies doc with an *object in place of each reference.
func (s *store) resolveRefs(tenant, kind string, doc document) (document, objectSet, error) {
	targets := objectSet{}
	var failure error
	resolved := doc.rewrite(func(key string, leaf node) node {
		if !strings.HasSuffix(key, "_ref") && !strings.HasSuffix(key, "_refs") {
			return leaf
		}
		ref, _ := leaf.(string)
		target, err := s.resolve(tenant, kind, key, ref)
		if err == nil {
			targets.add(target)
		} else if failure == nil || asRefusal(err).violation {
			failure = err
		}
		return target
	})
	return resolved, targets, failure
}

func (s *store) resolve(tenant, fromKind, key, ref string) (*object, error) {
	kind, uuid, name, ok := parseRef(ref)
	if !ok {
		return nil, invalid("%s: %q is not a reference", key, ref)
	}
	if want, ok := referenceKinds[key]; ok && kind != want {
		return nil, invalid("%s must refer to a %s, not a %s", key, want, kind)
	}
	target := s.byUUID[kind][uuid]
	if name != "" {
		target = s.find(tenant, kind, name)
	}
	switch {
	case target != nil && target.visibleFrom(tenant):
		return target, nil
	case fromKind == kindPoolGroup && kind == kindPool:
		return nil, notFound(http.StatusNotFound, kind, uuid+name)
	}
	return nil, notFound(http.StatusBadRequest, kind, uuid+name)
}

// parseRef reads /api/<kind>/<uuid> or /api/<kind>/?name=<name>, alone or as a
// full URL.
func parseRef(ref string) (kind, uuid, name string, ok bool) {
	ref, _, _ = strings.Cut(ref, "#") // The name there is not escaped.
	parsed, err := url.Parse(ref)
	if err != nil {
		return "", "", "", false
	}
	path, underAPI := strings.CutPrefix(parsed.Path, "/api/")
	kind, uuid, _ = strings.Cut(path, "/")
	query, err := url.ParseQuery(parsed.RawQuery)
	name = query.Get("name")
	byUUID := uuid != "" && len(query) == 0
	byName := uuid == "" && len(query) == 1 && name != ""
	return kind, uuid, name, underAPI && err == nil && (byUUID || byName)
}

func (o *object) url(withName bool) string {
	ref := advertisedBase + "/api/" + o.kind + "/" + o.uuid
	if withName {
		return ref + "#" + o.name
	}
	return ref
}

// render returns a copy of o as the API shows it.
func (o *object) render(withNames bool) document {
	doc := renderRefs(o.doc, withNames)
	doc["url"] = o.url(withNames)
	if o.kind == kindCertificate && doc.has("key") {
		doc["key"] = maskedKey
	}
	return doc
}

func renderRefs(doc document, withNames bool) document {
	return doc.rewrite(func(_ string, leaf node) node {
		if target, ok := leaf.(*object); ok {
			return target.url(withNames)
		}
		return leaf
	})
}
