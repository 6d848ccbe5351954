package reconcile

import (
	"context"
	"encoding/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/runner"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
)

// View is a read-only copy of all objects of a related resource, which every
// replica keeps in memory. A replica starts work only when its views are
// complete, and they never go back in time: what may be older than another replica knew is [Unknown].
//
// T must encode to JSON as it decodes. A T of few fields then saves memory.
type View[T any] struct {
	replica *runner.Replica
	view    *spec.View
	indexes []func(*T) []string
}

// NewView declares a view. When an object changes, the keys that wakes returns
// for its old and its new version are reconciled. It may be nil. It may read
// other views, and must neither block nor keep the object. `switchyard explain` calls it too.
func NewView[T any](runtime *Runtime, resource event.Resource, wakes func(*T) []Key) *View[T] {
	v := &View[T]{replica: runtime.replica(), view: &spec.View{Resource: resource}}
	runtime.service().Views = append(runtime.service().Views, v.view)
	v.view.Trim = func(data []byte) []byte {
		if value, err := unmarshal[T](data); err == nil {
			return trim(value, data)
		}
		return data
	}
	v.view.Describe = func(data []byte) (description spec.Description, err error) {
		value, err := unmarshal[T](data)
		if err != nil {
			return description, err
		}
		if description.Trimmed = trim(value, data); wakes != nil {
			description.Keys = wakes(value)
		}
		for i, terms := range v.indexes {
			for _, term := range terms(value) {
				description.Terms = append(description.Terms, spec.Term{Index: i, Value: term})
			}
		}
		return description, nil
	}
	return v
}

func trim[T any](value *T, data []byte) []byte {
	if trimmed, err := json.Marshal(value); err == nil && len(trimmed) < len(data)/2 {
		return trimmed
	}
	return data
}

// Optional declares that the service works, and is ready, even if the watcher
// does not follow the resource. Its objects are then [Unknown]. If the cluster
// does not even serve it, as when a CRD is not installed, the view is empty and complete.
func (v *View[T]) Optional() *View[T] {
	v.view.Optional = true
	return v
}

// WakeAll declares that any key may depend on any object, so that all keys are
// reconciled when one changes. A T of few fields then saves work too.
func (v *View[T]) WakeAll() *View[T] {
	v.view.WakesAll = true
	return v
}

// Complete reports whether a fresh watcher follows every object of the
// namespace, which is empty for a cluster-scoped resource. Only then does a
// list prove that there is nothing more.
func (v *View[T]) Complete(namespace string) bool { return v.replica.Complete(v.view, namespace) }

// Bypass is for a view that is not [View.Complete]. If the watcher's settings
// leave out the resource or objects of the namespace, it calls read, which should ask the API
// server. If the view is only behind for now it returns an [After], since what
// the API server says could be newer than what the view will say next.
//
// Use what was read only if the result is nil, and otherwise return the result.
func (v *View[T]) Bypass(ctx context.Context, namespace string, read func() error) error {
	return v.replica.Bypass(ctx, v.view, namespace, read)
}

// Get returns one object. An Absent one has no Value.
func (v *View[T]) Get(namespace, name string) (Object[T], error) {
	return decode[T](v.replica.GetViewed(v.view, Key{Resource: v.view.Resource, Namespace: namespace, Name: name}))
}

// List returns the objects in order of namespace and name. It includes the last
// known version of those that are [Unknown], so that they are not pruned.
func (v *View[T]) List() ([]Object[T], error) { return decodeAll[T](v.replica.List(v.view)) }

// Index finds a view's objects by terms that are derived from them.
type Index[T any] struct {
	of     *View[T]
	number int
}

// Index declares an index, in which each object is filed under its terms.
func (v *View[T]) Index(terms func(*T) []string) *Index[T] {
	v.indexes = append(v.indexes, terms)
	return &Index[T]{of: v, number: len(v.indexes) - 1}
}

// Find is [View.List] for the objects that are filed under the term.
func (i *Index[T]) Find(term string) ([]Object[T], error) {
	return decodeAll[T](i.of.replica.Find(i.of.view, spec.Term{Index: i.number, Value: term}))
}

func decodeAll[T any](raws []cache.Object) ([]Object[T], error) {
	objects := make([]Object[T], 0, len(raws))
	for _, raw := range raws {
		object, err := decode[T](raw)
		if err != nil {
			return nil, err
		}
		if object.Value != nil {
			objects = append(objects, object)
		}
	}
	return objects, nil
}
