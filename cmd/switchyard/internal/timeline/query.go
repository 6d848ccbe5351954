package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
)

// Filter selects changes. A list that is empty selects all.
type Filter struct {
	Namespaces []string
	Resources  []event.Resource
	Name       string
	// Authors are parts of the name of a user or a program, or "unknown". Words must each be
	// part of the key, the action or the author. Both are in lower case.
	Authors, Words []string
	// Status also selects the changes of nothing but a status.
	Status       bool
	Since, Until time.Time
}

// Has reports whether the filter selects any change of the object.
func (f Filter) Has(key event.Key) bool {
	home := key.Namespace
	if key.Resource == "namespaces" {
		home = key.Name
	}
	return (len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, home)) && (len(f.Resources) == 0 || slices.Contains(f.Resources, key.Resource)) &&
		(f.Name == "" || f.Name == key.Name)
}

// Says reports whether a change, of the key with that name in lower case, has the filter's words and one of its authors.
func (f Filter) Says(name string, action event.Action, authors ...event.Author) bool {
	by := func(part string) bool {
		return slices.ContainsFunc(authors, func(a event.Author) bool { return names(a, part) }) ||
			(part == "unknown" && !slices.ContainsFunc(authors, event.Author.Known))
	}
	for _, word := range f.Words {
		if !strings.Contains(name, word) && word != string(action) && !by(word) {
			return false
		}
	}
	return len(f.Authors) == 0 || slices.ContainsFunc(f.Authors, by)
}

func names(author event.Author, part string) bool {
	has := func(name string) bool { return strings.Contains(strings.ToLower(name), part) }
	return has(author.User) || has(author.As) || slices.ContainsFunc(author.Via, has)
}

func (f Filter) selects(e *entry) bool {
	w := &e.write
	return w.Action != event.Found && (f.Status || w.Action != event.StatusUpdated) &&
		!w.Observed.Before(f.Since) && (f.Until.IsZero() || !w.Observed.After(f.Until)) && f.Has(e.object.key) && f.Says(e.object.name, w.Action, w.Author)
}

// Latest returns about limit changes, newest first. If there are more, next is the Until that selects them.
func (t *Timeline) Latest(f Filter, limit int) (changes []Change, next time.Time) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, e := range slices.Backward(t.entries) {
		if e.dropped || !f.selects(e) {
			continue
		}
		// The writes of one moment stay on one page.
		if len(changes) >= limit && !changes[len(changes)-1].Observed.Equal(e.write.Observed) {
			return changes, e.write.Observed
		}
		changes = append(changes, e.change())
	}
	return changes, time.Time{}
}

// Object is one that a search has found.
type Object struct {
	Key     event.Key
	Deleted bool
	// Last is the zero write if the stream has none.
	Last event.Write
}

// Objects returns the first by name whose keys the filter selects, and how many there are.
func (t *Timeline) Objects(f Filter, limit int) (found []Object, total int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var first []*object
	for _, o := range t.objects {
		if !f.Has(o.key) || !f.Says(o.name, "") {
			continue
		}
		if total++; len(first) == limit && o.name >= first[limit-1].name {
			continue
		}
		i, _ := slices.BinarySearchFunc(first, o.name, func(other *object, name string) int { return strings.Compare(other.name, name) })
		first = slices.Insert(first[:min(len(first), limit-1)], i, o)
	}
	for _, o := range first {
		if found = append(found, Object{Key: o.key, Deleted: o.deleted}); len(o.changes) > 0 {
			found[len(found)-1].Last = o.changes[len(o.changes)-1].write
		}
	}
	return found, total
}
