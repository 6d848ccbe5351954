package avisim

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 25
	maxPageSize     = 200
)

func checkParameters(in *call) error {
	for name, values := range in.Query {
		var known bool
		switch name {
		case "include_name":
			known = true
		case "fields":
			known = in.Method == http.MethodGet
		case "page", "page_size", "name", "name.contains", "name.in", "refers_to", "referred_by":
			known = in.IsList()
		case "created_by":
			known = in.IsList() && kinds[in.Kind].hasCreator
		case "cloud_ref.name":
			known = in.IsList() && kinds[in.Kind].inCloud
		}
		if !known {
			return invalid("unknown parameter %q for a %s", name, in.Kind)
		}
		if len(values) > 1 {
			return invalid("parameter %q is repeated", name)
		}
	}
	return nil
}

func (s *store) list(in *call) (document, error) {
	size, err := pagingParameter(in.Query, "page_size", defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	page, err := pagingParameter(in.Query, "page", 1, 1_000_000)
	if err != nil {
		return nil, err
	}
	matches, err := s.search(in.Tenant, in.Kind, in.Query)
	if err != nil {
		return nil, err
	}
	results := []node{}
	for _, o := range matches[min((page-1)*size, len(matches)):min(page*size, len(matches))] {
		results = append(results, renderFor(in, o))
	}
	body := document{"count": len(matches), "results": results}
	if page*size < len(matches) {
		next := maps.Clone(in.Query)
		next.Set("page", strconv.Itoa(page+1))
		body["next"] = advertisedBase + "/api/" + in.Kind + "?" + next.Encode()
	}
	return body, nil
}

func pagingParameter(query url.Values, name string, unset, most int) (int, error) {
	if !query.Has(name) {
		return unset, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 1 || n > most {
		return 0, invalid("%s is %q, not 1-%d", name, query.Get(name), most)
	}
	return n, nil
}

func (s *store) search(tenant, kind string, query url.Values) ([]*object, error) {
	selections, err := s.selectByIndex(kind, query)
	if err != nil {
		return nil, err
	}
	if len(selections) == 0 {
		selections = append(selections, s.all(kind))
	}
	matches := objectSet{}
	for o := range selections[0] {
		leftOut := slices.ContainsFunc(selections[1:], func(set objectSet) bool { return !set.has(o) })
		if !leftOut && o.kind == kind && o.visibleFrom(tenant) && passesFilters(o, query) {
			matches.add(o)
		}
	}
	return matches.oldestFirst(), nil
}

// selectByIndex returns a set for each filter that an index can answer.
func (s *store) selectByIndex(kind string, query url.Values) ([]objectSet, error) {
	var selections []objectSet
	if query.Has("name") {
		selections = append(selections, s.named(kind, query.Get("name")))
	}
	if query.Has("name.in") {
		selections = append(selections, s.named(kind, strings.Split(query.Get("name.in"), ",")...))
	}
	for _, filter := range []string{"refers_to", "referred_by"} {
		if !query.Has(filter) {
			continue
		}
		otherKind, uuid, _ := strings.Cut(query.Get(filter), ":")
		if _, ok := kinds[otherKind]; !ok || uuid == "" {
			return nil, invalid("%s is %q, not <type>:<uuid>", filter, query.Get(filter))
		}
		switch other := s.byUUID[otherKind][uuid]; {
		case other == nil:
			selections = append(selections, nil)
		case filter == "refers_to":
			selections = append(selections, other.referrers)
		default:
			selections = append(selections, other.refersTo)
		}
	}
	return selections, nil
}

func (s *store) named(kind string, names ...string) objectSet {
	set := objectSet{}
	for _, name := range names {
		for _, o := range s.byName[nameKey{kind, name}] {
			set.add(o)
		}
	}
	return set
}

func passesFilters(o *object, query url.Values) bool {
	return strings.Contains(o.name, query.Get("name.contains")) &&
		(!query.Has("created_by") || o.doc.text("created_by") == query.Get("created_by")) &&
		(!query.Has("cloud_ref.name") || o.doc.target("cloud_ref").name == query.Get("cloud_ref.name"))
}

// renderFor shows o as a GET asked to see it.
func renderFor(in *call, o *object) document {
	doc := o.render(in.wantsNames())
	if in.Query.Has("fields") {
		wanted := append(strings.Split(in.Query.Get("fields"), ","), "name", "url", "uuid")
		maps.DeleteFunc(doc, func(key string, _ node) bool { return !slices.Contains(wanted, key) })
	}
	return doc
}
