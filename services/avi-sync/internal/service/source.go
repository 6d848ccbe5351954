package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// liveListLife spares the API server a list of all Nodes for each key.
const liveListLife = 30 * time.Second

// source reads a resource from its view. It asks the API server about what the
// watcher leaves out, and waits for one that is behind, so neither empties a pool.
type source[T any] struct {
	*reconcile.View[T]
	live *reconcile.Client[T]

	mu       sync.Mutex
	listed   []*T
	listedAt time.Time
	changed  atomic.Bool
}

func newSource[T any](runtime *reconcile.Runtime, resource event.Resource, version string, wakes func(*T) []reconcile.Key) *source[T] {
	return sourceOf(runtime, reconcile.Kind[T]{Resource: resource, Version: version}, reconcile.CanList, wakes)
}

func sourceOf[T any](runtime *reconcile.Runtime, kind reconcile.Kind[T], may reconcile.Permissions, wakes func(*T) []reconcile.Key) *source[T] {
	s := &source[T]{live: reconcile.NewClient(runtime, kind, reconcile.CanGet|may)}
	s.View = reconcile.NewView(runtime, kind.Resource, func(object *T) []reconcile.Key {
		s.changed.Store(true)
		return wakes(object)
	})
	return s
}

// get returns nil if there is no such object.
func (s *source[T]) get(ctx context.Context, namespace, name string) (live *T, err error) {
	// Asking this first keeps an Unknown that the view is about to mend from counting as final.
	complete := s.Complete(namespace)
	object, err := s.Get(namespace, name)
	switch {
	case err != nil, object.State != reconcile.Unknown:
		return object.Value, err
	case complete: // It is too large for the broker, or its message is damaged.
		return s.live.Get(ctx, namespace, name)
	}
	err = s.Bypass(ctx, namespace, func() (err error) {
		live, err = s.live.Get(ctx, namespace, name)
		return err
	})
	return live, err
}

// all lists a cluster-scoped resource. The objects must not be changed.
func (s *source[T]) all(ctx context.Context) (_ []*T, err error) {
	if s.Complete("") {
		return s.current(ctx, s.List)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed.Swap(false) || time.Since(s.listedAt) > liveListLife || s.listedAt.Before(ownedSince(ctx)) {
		began := time.Now()
		s.listedAt = time.Time{}
		if s.listed, err = s.listLeftOut(ctx, "", ""); err != nil {
			return nil, err
		}
		s.listedAt = began
	}
	return s.listed, nil
}

// filedUnder returns the objects that have a term, in a namespace of which the view is complete.
func (s *source[T]) filedUnder(ctx context.Context, index *reconcile.Index[T], term string) ([]*T, error) {
	return s.current(ctx, func() ([]reconcile.Object[T], error) { return index.Find(term) })
}

// current asks again for the objects that are unknown, since their last known version may be from a broker's old store.
func (s *source[T]) current(ctx context.Context, find func() ([]reconcile.Object[T], error)) (all []*T, _ error) {
	found, err := find()
	for _, object := range found {
		if object.State == reconcile.Unknown {
			if object.Value, err = s.get(ctx, object.Key.Namespace, object.Key.Name); err != nil {
				return nil, err
			}
		}
		if object.Value != nil {
			all = append(all, object.Value)
		}
	}
	return all, err
}

// listLeftOut stands in for a view that is not complete.
func (s *source[T]) listLeftOut(ctx context.Context, namespace, selector string) (live []*T, err error) {
	err = s.Bypass(ctx, namespace, func() (err error) {
		live, err = s.live.List(ctx, namespace, selector)
		return err
	})
	return live, err
}

func values[T any](objects []reconcile.Object[T], err error) (values []*T, _ error) {
	for _, object := range objects {
		values = append(values, object.Value)
	}
	return values, err
}
