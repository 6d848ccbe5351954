// Package plan compares what should be in Avi with what is, and orders the writes. It does no I/O.
package plan

import (
	"cmp"
	"slices"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// Step is one write. It creates if Have is nil, deletes if Want is nil, and otherwise updates.
type Step struct {
	Have *avi.Stored
	Want avi.Object
	// Fields are those that an update changes.
	Fields []string
}

// ID returns that of the object that is written.
func (s Step) ID() avi.ID {
	if s.Want == nil {
		return avi.IDOf(s.Have)
	}
	return avi.IDOf(s.Want)
}

// Verb returns create, update or delete.
func (s Step) Verb() string {
	switch {
	case s.Have == nil:
		return "create"
	case s.Want == nil:
		return "delete"
	}
	return "update"
}

// Steps returns the writes that turn one key's objects into those that it wants.
//
// No step leaves a reference dangling, so the sequence may stop anywhere and be
// planned again. What is new is written and put to use before the old is deleted.
func Steps(want []avi.Object, have []*avi.Stored) []Step {
	want, inTheWay := settleAddresses(want, have)
	existing := map[avi.ID]*avi.Stored{}
	for _, object := range have {
		if !slices.Contains(inTheWay, object) {
			existing[avi.IDOf(object)] = object
		}
	}
	var steps []Step
	for _, object := range slices.SortedStableFunc(slices.Values(want), byKind) {
		if object.Kind() == avi.KindVIP {
			// By now the pools have shown that the tenant exists and takes writes.
			steps = append(steps, deletions(inTheWay)...)
		}
		stored := existing[avi.IDOf(object)]
		delete(existing, avi.IDOf(object))
		if stored == nil {
			steps = append(steps, Step{Want: object})
		} else if fields := stored.Differences(object); len(fields) > 0 {
			steps = append(steps, Step{Have: stored, Want: object, Fields: fields})
		}
	}
	leftovers := slices.DeleteFunc(slices.Clone(have), func(object *avi.Stored) bool { return existing[avi.IDOf(object)] != object })
	return append(steps, deletions(leftovers)...)
}

// ServerUpdates returns only the steps that keep existing pools current.
func ServerUpdates(want []avi.Object, have []*avi.Stored) []Step {
	return slices.DeleteFunc(Steps(want, have), func(step Step) bool { return step.ID().Kind != avi.KindPool || len(step.Fields) == 0 })
}

func deletions(objects []*avi.Stored) (steps []Step) {
	for _, object := range slices.SortedStableFunc(slices.Values(objects), func(a, b *avi.Stored) int { return byKind(b, a) }) {
		steps = append(steps, Step{Have: object})
	}
	return steps
}

func byKind(a, b avi.Object) int {
	return cmp.Compare(slices.Index(avi.Kinds, a.Kind()), slices.Index(avi.Kinds, b.Kind()))
}
