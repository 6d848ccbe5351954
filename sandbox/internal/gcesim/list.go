package gcesim

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
)

// filterTerm matches one labels.k=v, and what joins it to the next.
var filterTerm = regexp.MustCompile(
	`^(\(?)\s*labels\.([a-z][a-z0-9_-]*)\s*=\s*("[^"]*"|'[^']*'|[a-z0-9_-]+)\s*(\)?)\s*(AND\s+)?`)

type listResource struct {
	success
	Kind          string             `json:"kind"`
	Items         []instanceResource `json:"items,omitempty"`
	NextPageToken string             `json:"nextPageToken,omitempty"`
}

// labelFilter passes an instance that has all of its labels.
type labelFilter []struct{ key, value string }

func (c *Cloud) list(in *call) resource {
	filterText := in.query.Get("filter")
	filter, ok := parseFilter(filterText)
	if !ok {
		return malformed("filter", "want labels.KEY=VALUE, not "+filterText)
	}
	limit, err := strconv.Atoi(cmp.Or(in.query.Get("maxResults"), "0"))
	if err != nil || limit < 0 || limit > maxPageSize {
		return malformed("maxResults", "must be 0 to 500")
	}
	limit = min(cmp.Or(limit, maxPageSize), c.opts.PageSize)

	// A token names the last instance seen, and is good for the same query only.
	scope := in.zone + "\n" + filterText + "\n"
	var after string
	if token := in.query.Get("pageToken"); token != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(token)
		if after, ok = strings.CutPrefix(string(decoded), scope); err != nil || !ok {
			return malformed("pageToken", "not from this query")
		}
	}

	found := c.instances.sorted(func(vm *instance) bool {
		return vm.Zone == in.zone && vm.Name > after && !vm.hidden() && filter.passes(vm.Labels)
	})
	page := listResource{Kind: "compute#instanceList"}
	if len(found) > limit {
		found = found[:limit]
		page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(scope + found[limit-1].Name))
	}
	for _, vm := range found {
		page.Items = append(page.Items, c.renderInstance(vm))
	}
	return page
}

func parseFilter(text string) (filter labelFilter, ok bool) {
	for rest := strings.TrimSpace(text); rest != ""; {
		term := filterTerm.FindStringSubmatch(rest)
		if term == nil || len(term[1]) != len(term[4]) {
			return nil, false
		}
		filter = append(filter, struct{ key, value string }{term[2], strings.Trim(term[3], `"'`)})
		rest = rest[len(term[0]):]
	}
	return filter, true
}

func (f labelFilter) passes(labels map[string]string) bool {
	for _, want := range f {
		if value, ok := labels[want.key]; !ok || value != want.value {
			return false
		}
	}
	return true
}
