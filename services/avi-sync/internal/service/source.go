package service

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// liveListLife spares the API server a list of all Nodes for each key.
const liveListLife = 30 * time.Second

// source reads a resource from its view. It asks the API server about what the
// watcher leaves out, and waits for one that is behind, so neither empties a pool.
type source[T any] struct {
	*reconcile.View[T]
	client   rest.Interface
	resource event.Resource

	mu       sync.Mutex
	listed   []*T
	listedAt time.Time
	changed  atomic.Bool
}

func newSource[T any](runtime *reconcile.Runtime, client rest.Interface, resource event.Resource, wakes func(*T) []reconcile.Key) *source[T] {
	s := &source[T]{client: client, resource: resource}
	s.View = reconcile.NewView(runtime, resource, func(object *T) []reconcile.Key {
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
		return s.getLive(ctx, namespace, name)
	}
	err = s.Bypass(ctx, namespace, func() (err error) {
		live, err = s.getLive(ctx, namespace, name)
		return err
	})
	return live, err
}

// all lists a cluster-scoped resource. The objects must not be changed.
func (s *source[T]) all(ctx context.Context) (_ []*T, err error) {
	if s.Complete("") {
		return values(s.List())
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

// listLeftOut stands in for a view that is not complete.
func (s *source[T]) listLeftOut(ctx context.Context, namespace, selector string) (live []*T, err error) {
	err = s.Bypass(ctx, namespace, func() (err error) {
		live, err = s.listLive(ctx, namespace, selector)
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

func (s *source[T]) getLive(ctx context.Context, namespace, name string) (*T, error) {
	object, err := kube.Fetch[T](ctx, s.request(namespace).Name(name))
	if err != nil && !kube.IsGone(err) {
		return nil, fmt.Errorf("ask the API server about %s: %w", reconcile.Key{Resource: s.resource, Namespace: namespace, Name: name}, err)
	}
	return object, nil
}

func (s *source[T]) listLive(ctx context.Context, namespace, selector string) ([]*T, error) {
	list, err := kube.Fetch[struct{ Items []*T }](ctx, s.request(namespace).Param("labelSelector", selector))
	if err != nil {
		return nil, fmt.Errorf("ask the API server for %s: %w", s.resource, err)
	}
	return list.Items, nil
}

// request relies on all of our resources being at v1.
func (s *source[T]) request(namespace string) *rest.Request {
	group, plural := s.resource.Split()
	root := "/apis/" + group
	if group == "" {
		root = "/api"
	}
	return s.client.Get().AbsPath(root, "v1").NamespaceIfScoped(namespace, namespace != "").Resource(plural)
}
