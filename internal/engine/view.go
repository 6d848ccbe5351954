package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/bus"
)

// View is a declared read-only copy of one resource, across all partitions.
type View struct {
	engine   *Engine
	resource event.Resource
	describe func(json []byte) (Description, error)
	// Optional and WakesAll are as package reconcile documents them, and are set before the engine runs.
	Optional, WakesAll bool
}

// Description is what a service derives from one version of a related object.
type Description struct {
	// Keys are woken when the object changes.
	Keys []event.Key
	// Terms are what the object can be found by.
	Terms []Term
	// Trimmed, if it is set, is kept in place of the object's JSON.
	Trimmed []byte
}

// Term is a value in one of a view's indexes.
type Term struct {
	Index int
	Value string
}

// AddView declares a view.
func (e *Engine) AddView(resource event.Resource, describe func(json []byte) (Description, error)) *View {
	view := &View{engine: e, resource: resource, describe: describe}
	e.views = append(e.views, view)
	return view
}

// Get returns one object. One of which the stream says nothing is absent only
// if a fresh watcher follows all of its namespace.
func (v *View) Get(namespace, name string) Object {
	object := Object{Key: event.Key{Resource: v.resource, Namespace: namespace, Name: name}}
	v.read(func(r *related, c *viewCache) {
		if entry, known := c.entries[object.Key]; known {
			object = entry.Object
		} else if r.provesAbsent(v, object.Key) {
			object.State = Absent
		}
	})
	return object
}

// Complete reports whether the view has every object of the namespace.
func (v *View) Complete(namespace string) (complete bool) {
	v.read(func(r *related, _ *viewCache) {
		complete = r.provesAbsent(v, event.Key{Resource: v.resource, Namespace: namespace})
	})
	return complete
}

// Bypass calls read in place of an incomplete view, if no later state of the
// view can be older than what it reads. Otherwise it asks to come back.
//
// That is so while the scope leaves the objects out: a wider one takes a new
// watcher, which claims the stream before it lists.
func (v *View) Bypass(ctx context.Context, namespace string, read func() error) error {
	s := v.engine.session.Load()
	if s == nil || !v.isLeftOut(s.status.Load(), namespace) {
		return &ComeBack{After: bus.StaleAfter} // Every key is queued sooner, once the view is trusted.
	}
	if err := read(); err != nil {
		return err
	}
	status, err := s.refreshStatus(ctx)
	if err != nil {
		return err
	}
	succeeded, err := s.conn.ClaimedSince(ctx, s.layout.Incarnation, status.Sequence)
	if err == nil && (succeeded || !v.isLeftOut(status, namespace)) {
		return &ComeBack{After: bus.HeartbeatInterval}
	}
	return err
}

func (v *View) isLeftOut(status bus.Status, namespace string) bool {
	return !status.Catalog.Resources[v.resource].Scope.Covers(namespace)
}

// List returns the objects that are not known to be absent, in order of their keys.
func (v *View) List() (objects []Object) {
	v.read(func(_ *related, c *viewCache) {
		for _, entry := range c.entries {
			if entry.State != Absent {
				objects = append(objects, entry.Object)
			}
		}
	})
	return sortObjects(objects)
}

// Find is List for the objects that have the term.
func (v *View) Find(term Term) (objects []Object) {
	v.read(func(_ *related, c *viewCache) {
		for key := range c.index[term] {
			objects = append(objects, c.entries[key].Object)
		}
	})
	return sortObjects(objects)
}

func (v *View) read(f func(*related, *viewCache)) {
	if s := v.engine.session.Load(); s != nil {
		s.related.mu.RLock()
		defer s.related.mu.RUnlock()
		f(s.related, s.related.caches[v])
	}
}

func sortObjects(objects []Object) []Object {
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return objects
}
