package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	kubejson "sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/spool"
)

// snapshot is the origin of a dump. The objects are kept, as a commit may have to be built more than once.
type snapshot struct {
	clusterID string
	catalog   event.Catalog
	spool     *spool.Spool
	objects   map[event.Key]spool.Extent
}

// take lists the cluster, and calls progress for each object.
func (s *snapshot) take(ctx context.Context, list reconcile.Lister, progress func()) (err error) {
	if s.spool, err = spool.New(); err != nil {
		return err
	}
	var mu sync.Mutex
	s.objects = map[event.Key]spool.Extent{}
	s.clusterID, s.catalog, err = list(ctx, func(e event.Event) error {
		extent, err := s.spool.Add(e.Object)
		mu.Lock()
		defer mu.Unlock()
		if _, repeated := s.objects[e.Key]; !repeated {
			progress()
		}
		s.objects[e.Key] = extent
		return err
	})
	return err
}

func (s *snapshot) close() {
	if s.spool != nil {
		s.spool.Close()
	}
}

// keys are in the order of their directories.
func (s *snapshot) keys() []event.Key {
	return slices.SortedFunc(maps.Keys(s.objects), func(a, b event.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
}

// provesAbsent reports whether a whole list would have had the object, and did not.
func (s *snapshot) provesAbsent(key event.Key) bool {
	_, listed := s.objects[key]
	status := s.catalog.Resources[key.Resource]
	return !listed && status.Synced && status.Scope.Covers(key.Namespace)
}

func (s *snapshot) ClusterID() string      { return s.clusterID }
func (s *snapshot) Catalog() event.Catalog { return s.catalog }

func (s *snapshot) FreshCatalog(context.Context) (event.Catalog, error) { return s.catalog, nil }

func (s *snapshot) GetWithWrites(key event.Key) (object reconcile.Object[manifest.Object], _ []event.Write, err error) {
	object.Key = key
	if s.provesAbsent(key) {
		object.State = reconcile.Absent
	} else if extent, listed := s.objects[key]; listed {
		var data []byte
		if data, err = s.spool.Get(extent); err == nil {
			object.State = reconcile.Present
			err = kubejson.UnmarshalCaseSensitivePreserveInts(data, &object.Value)
		}
	}
	return object, nil, err
}
