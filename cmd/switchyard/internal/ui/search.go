package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/moment"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
)

// search is a page's form, as it was typed and as it is meant.
type search struct {
	url.Values
	catalog event.Catalog
	filter  timeline.Filter
}

func readSearch(now state, query url.Values) (s search, err error) {
	field := func(name string) []string {
		return strings.Fields(strings.ToLower(strings.ReplaceAll(query.Get(name), ",", " ")))
	}
	s = search{Values: query, filter: timeline.Filter{
		Namespaces: field("namespace"), Name: query.Get("name"), Words: field("q"), Authors: field("author"), Status: query.Has("status"),
	}}
	if now.fleet != nil {
		s.catalog = now.fleet.Catalog()
	}
	for _, kind := range field("kind") {
		resource := event.Resource(kind)
		if now.fleet != nil {
			if resource, err = now.fleet.Resource(kind); err != nil {
				return s, err
			}
		}
		s.filter.Resources = append(s.filter.Resources, resource)
	}
	return s, nil
}

// Kinds are offered for its field.
func (s search) Kinds() []event.Resource { return slices.Sorted(maps.Keys(s.catalog.Resources)) }

// Narrowed reports whether it leaves out any object.
func (s search) Narrowed() bool {
	f := s.filter
	return len(f.Namespaces)+len(f.Resources)+len(f.Words)+len(f.Authors)+len(f.Name) > 0
}

// time is zero if the field is empty.
func (s search) time(field string) (time.Time, error) {
	if strings.TrimSpace(s.Get(field)) == "" {
		return time.Time{}, nil
	}
	at, err := moment.Parse(s.Get(field), time.Now())
	if err != nil {
		return at, badQuery("%v", err)
	}
	return at, nil
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// version reads a field that has a time or a commit.
func (s search) version(field string) (gitstore.Version, error) {
	if text := strings.TrimSpace(s.Get(field)); commitID.MatchString(text) {
		return gitstore.Version{Commit: text}, nil
	}
	at, err := s.time(field)
	return gitstore.Version{At: at}, err
}

// unpaged returns the parameters without the place in the results.
func (s search) unpaged() url.Values {
	query := maps.Clone(s.Values)
	delete(query, "before")
	delete(query, "skip")
	return query
}

const objectsShown = 100

type objects struct {
	search
	Found   []timeline.Object
	Total   int
	Loading bool
}

func (objects) heading() (name, title string) { return "objects", "Objects" }

func (s *server) objects(_ context.Context, now state, query url.Values) (_ view, err error) {
	page := objects{Loading: now.timeline == nil || !now.timeline.Loaded()}
	if page.search, err = readSearch(now, query); err == nil && now.timeline != nil {
		page.Found, page.Total = now.timeline.Objects(page.filter, objectsShown)
	}
	return page, cmp.Or(err, now.timelineFault())
}

// timelineFault leaves to the banner what follows from a lost broker.
func (s state) timelineFault() error {
	if s.timelineErr == nil || s.Lost != nil {
		return nil
	}
	return fmt.Errorf("new changes are not shown: %w", s.timelineErr)
}
