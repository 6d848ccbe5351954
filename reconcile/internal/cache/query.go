package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
)

// Get returns one object. It is absent only if the view is complete: even a tombstone may be that of an earlier life.
func (v *Views) Get(declared *spec.View, status protocol.Status, key event.Key) (object Object) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if entry, known := v.views[declared].entries[key]; known && entry.State != Absent {
		return v.read(declared, entry)
	} else if known {
		object.UID, object.Deleted = entry.UID, entry.Deleted
	}
	if object.Key = key; v.isComplete(declared, status, key.Namespace) {
		object.State = Absent
	}
	return object
}

func (v *Views) read(declared *spec.View, e *entry) Object {
	object := e.Object
	if v.views[declared].suspect && object.State == Present {
		v.doubted.Store(true)
		object.State = Unknown
	}
	return object
}

// Complete reports whether the view has every object of the namespace.
func (v *Views) Complete(declared *spec.View, status protocol.Status, namespace string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.isComplete(declared, status, namespace)
}

func (v *Views) isComplete(declared *spec.View, status protocol.Status, namespace string) bool {
	now := status.Catalog.Resources[declared.Resource]
	if declared.Optional && !now.Synced && now.Problem != event.ProblemListing {
		// It may stay so, and that is no reason to reconcile everything again.
		return status.Catalog.Lacks(declared.Resource) && len(v.views[declared].entries) == 0
	}
	if status.Err() != nil || !v.views[declared].verdict.completes(now) {
		v.doubted.Store(true)
		return false
	}
	return now.Scope.Covers(namespace)
}

// Proven reports whether the views of a resource, if there are any, have all that the watcher has listed.
func (v *Views) Proven(resource event.Resource, status event.ResourceStatus) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for declared, view := range v.views {
		if declared.Resource == resource && !view.verdict.proves(status) {
			return false
		}
	}
	return true
}

// List returns the objects that are not known to be absent, in order of their keys.
func (v *Views) List(declared *spec.View) (objects []Object) {
	v.mu.RLock()
	for _, entry := range v.views[declared].entries {
		if entry.State != Absent {
			objects = append(objects, v.read(declared, entry))
		}
	}
	v.mu.RUnlock()
	return sorted(objects)
}

// Find is List for the objects that have the term.
func (v *Views) Find(declared *spec.View, term spec.Term) (objects []Object) {
	v.mu.RLock()
	for key := range v.views[declared].index[term] {
		objects = append(objects, v.read(declared, v.views[declared].entries[key]))
	}
	v.mu.RUnlock()
	return sorted(objects)
}

func sorted(objects []Object) []Object {
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return objects
}

// RefersTo reports whether an object maps to the key.
func (v *Views) RefersTo(key event.Key) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.referencesOf(key)[key] > 0
}

// KeysIn returns the keys of a partition that objects map to.
func (v *Views) KeysIn(partition int) []event.Key {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Keys(v.references[partition]))
}

// Explain fills in what the views make of an object.
func (v *Views) Explain(question protocol.Question) (answer protocol.Answer) {
	// The position moves after the keys are woken, so it is read before them.
	behind := !v.Reached(question.Sequence) || !v.proven.Load()
	for declared, view := range v.views {
		if declared.Resource != question.Key.Resource {
			continue
		}
		answer.Behind = behind
		answer.WakesAll = answer.WakesAll || declared.WakesAll
		answer.Keys = append(answer.Keys, v.dependents(declared, view, question.Key)...)
	}
	return answer
}

// dependents asks the service anew, as keys may have come to depend on the object since it last changed.
func (v *Views) dependents(declared *spec.View, view *view, object event.Key) []event.Key {
	v.mu.RLock()
	stored := view.entries[object]
	v.mu.RUnlock()
	if stored == nil {
		return nil
	}
	if now := *stored; v.describe(declared, &now) == nil {
		return now.Keys
	}
	return stored.Keys
}
