package service

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

// filed is a source of a custom resource that the cluster may lack, with an index.
type filed[T any] struct {
	*source[T]
	index *reconcile.Index[T]
	terms func(*T) []string
}

func newFiled[T any](runtime *reconcile.Runtime, kind reconcile.Kind[T], may reconcile.Permissions, wakes func(*T) []reconcile.Key, terms func(*T) []string) *filed[T] {
	s := sourceOf(runtime, kind, may, wakes)
	s.Optional()
	return &filed[T]{source: s, index: s.Index(terms), terms: terms}
}

// known returns what the view has under the term, which may not be all.
func (f *filed[T]) known(term string) []*T {
	found, _ := values(f.index.Find(term)) // What is in a view has decoded before.
	return found
}

// find returns all that have the term, if the watcher follows the namespace or leaves it out on purpose.
func (f *filed[T]) find(ctx context.Context, namespace, term string) (all []*T, err error) {
	if f.Complete(namespace) {
		all, err = f.filedUnder(ctx, f.index, term)
	} else if all, err = f.listLeftOut(ctx, metav1.NamespaceAll, ""); apierrors.IsNotFound(err) {
		return nil, nil
	}
	return slices.DeleteFunc(all, func(object *T) bool { return !slices.Contains(f.terms(object), term) }), err
}

// setStatus asks the API server only if the edit changes the view's version. Where that is old, the newer one wakes the key again.
func (f *filed[T]) setStatus(ctx context.Context, object *T, edit func(*T)) error {
	before, _ := json.Marshal(object) // It came from JSON.
	edit(object)
	if after, _ := json.Marshal(object); bytes.Equal(before, after) {
		return nil
	}
	_, err := f.live.SetStatus(ctx, object, edit)
	return err
}
