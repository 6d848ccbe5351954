package watcher

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	listAttempts = 3
	retryPause   = 100 * time.Millisecond
)

// Lister reads once what a [Watcher] would publish. It needs no broker.
type Lister struct{ reader }

// NewLister checks the selection. It contacts nothing.
func NewLister(selection Selection, cluster *rest.Config) (*Lister, error) {
	r, err := newReader(selection, cluster)
	return &Lister{r}, err
}

// List calls each, concurrently, for every selected object, and again if its
// list has to be repeated. A resource that cannot be read is no error: the catalog says so.
func (l *Lister) List(ctx context.Context, each func(event.Event) error) (clusterID string, catalog event.Catalog, err error) {
	var d discovered
	err = attempt(ctx, func() (err error) {
		if clusterID, err = l.clusterID(ctx); err == nil {
			d, err = l.discover(ctx)
		}
		return err
	})
	if err != nil {
		return "", catalog, err
	}
	catalog = event.Catalog{Resources: map[event.Resource]event.ResourceStatus{}, Problems: d.problems(), Coverage: d.coverage}
	slices.Sort(catalog.Problems)

	var (
		mu    sync.Mutex
		lists errgroup.Group
	)
	listing, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	lists.SetLimit(concurrentLists)
	for name, resource := range d.selected {
		lists.Go(func() error {
			status := l.list(listing, resource, l.describe(d, resource), func(e event.Event) {
				if err := each(e); err != nil {
					fail(err)
				}
			})
			mu.Lock()
			defer mu.Unlock()
			catalog.Resources[name] = status
			return context.Cause(listing)
		})
	}
	if err := lists.Wait(); err != nil {
		return "", catalog, err
	}
	return clusterID, catalog, attempt(ctx, func() error {
		// The address that we call may have come to mean another cluster.
		now, err := l.clusterID(ctx)
		if err == nil && now != clusterID {
			err = fmt.Errorf("the API server was cluster %s and is now %s", clusterID, now)
		}
		return err
	})
}

func (l *Lister) list(ctx context.Context, resource apiResource, status event.ResourceStatus, each func(event.Event)) event.ResourceStatus {
	for _, q := range queries(resource, status.Scope) {
		err := attempt(ctx, func() error {
			_, err := l.client.list(ctx, q, func(raw []byte) error {
				v, err := l.upsert(resource, raw)
				if err == nil {
					each(v.Event)
				}
				return err
			})
			return err
		})
		if err != nil && status.Problem == "" {
			status.Problem, status.Forbidden = err.Error(), apierrors.IsForbidden(err)
		}
	}
	status.Synced = status.Problem == ""
	return status
}

// attempt rides out a brief failure.
func attempt(ctx context.Context, f func() error) error {
	for n := 1; ; n++ {
		if err := f(); err == nil || apierrors.IsForbidden(err) || n == listAttempts || !backoff.Sleep(ctx, time.Duration(n)*retryPause) {
			return err
		}
	}
}
