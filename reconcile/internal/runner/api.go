package runner

import (
	"context"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

// This file is what a running service may ask. Package reconcile documents it.

// ClusterID returns "" between sessions.
func (r *Replica) ClusterID() string {
	return inSession(r, func(s *session) string { return s.layout.ClusterID })
}

// Catalog returns the watcher's last word.
func (r *Replica) Catalog() event.Catalog {
	return inSession(r, func(s *session) event.Catalog { return s.monitor.status.Load().Catalog })
}

// FreshCatalog asks the broker.
func (r *Replica) FreshCatalog(ctx context.Context) (event.Catalog, error) {
	if s := r.session.Load(); s != nil {
		status, err := s.monitor.fresh(ctx)
		return status.Catalog, err
	}
	return event.Catalog{}, stream.ErrDisconnected
}

// Wake is durable.
func (r *Replica) Wake(ctx context.Context, key event.Key) error {
	if s := r.session.Load(); s != nil {
		return protocol.Wake(ctx, s.conn, r.group, key)
	}
	return stream.ErrDisconnected
}

// UpdateShared needs the broker, and no lease.
func UpdateShared[T any](ctx context.Context, r *Replica, name string, change func(*T) error) error {
	if s := r.session.Load(); s != nil {
		return protocol.UpdateShared(ctx, s.conn, r.group, name, change)
	}
	return stream.ErrDisconnected
}

// Notice queues the key if it is ours.
func (r *Replica) Notice(key event.Key) {
	if s := r.session.Load(); s != nil {
		s.pool.Add(key, worker.Missed, worker.Trigger{})
	}
}

// SweepSoon asks for a sweep.
func (r *Replica) SweepSoon() {
	if s := r.session.Load(); s != nil {
		s.sweepDue.Ring()
	}
}

// Share returns the fraction of all partitions that is ours.
func (r *Replica) Share() float64 {
	return inSession(r, func(s *session) float64 { return float64(len(s.owned())) / float64(s.layout.Partitions) })
}

func (r *Replica) ownerOf(key event.Key) *partition {
	return inSession(r, func(s *session) *partition { return s.partitionOf(key) })
}

// OwnedSince returns when the key's partition was gained.
func (r *Replica) OwnedSince(key event.Key) (since time.Time, owned bool) {
	if p := r.ownerOf(key); p != nil {
		return p.gained, true
	}
	return since, false
}

// Get returns a watched object and its writes. It fails if a tombstone's body cannot be fetched.
func (r *Replica) Get(key event.Key) (cache.Object, []event.Write, error) {
	p := r.ownerOf(key)
	if p == nil {
		return cache.Object{Key: key}, nil, nil
	}
	object, writes := p.cache.Read(key, p.monitor.status.Load().Catalog)
	if !object.BodyOnStream {
		return object, writes, nil
	}
	msg, _, err := p.conn.Last(context.Background(), key.Subject(p.layout.Partitions))
	if e, malformed := msg.Event(); object.Is(msg) && malformed == nil {
		object.JSON = e.Object
	}
	return object, writes, err
}

// Identify gives writes to watched objects their users. Calls take turns, as they share a consumer's name.
func (r *Replica) Identify(ctx context.Context, writes map[event.Key][]event.Write) (audited bool, _ error) {
	s := r.session.Load()
	if s == nil {
		return false, stream.ErrDisconnected
	}
	slot, err := s.member.Slot(ctx)
	if err != nil {
		return false, err
	}
	feed := s.feed(s.group.Follower(slot), s.service.Watched, event.AllPartitions)
	feed.Stream, feed.Incarnation = stream.AuthorStream, ""
	for i, filter := range feed.Filters {
		feed.Filters[i] = stream.AuthorPrefix + filter
	}
	s.identifying.Lock()
	defer s.identifying.Unlock()
	return protocol.Identify(ctx, s.conn, feed, writes)
}

// Allow passes deletes of keys of a guarded resource through the guard.
func (r *Replica) Allow(resource event.Resource, deletes []event.Key, total int) []event.Key {
	return inSession(r, func(s *session) []event.Key {
		return s.guard(func(key event.Key) bool { return key.Resource == resource }).Allow(deletes, total)
	})
}

// GetViewed returns an object of a view.
func (r *Replica) GetViewed(view *spec.View, key event.Key) cache.Object {
	object := inSession(r, func(s *session) cache.Object { return s.views.Get(view, s.monitor.status.Load(), key) })
	object.Key = key
	return object
}

// List returns a view's objects.
func (r *Replica) List(view *spec.View) []cache.Object {
	return inSession(r, func(s *session) []cache.Object { return s.views.List(view) })
}

// Find returns those that have the term.
func (r *Replica) Find(view *spec.View, term spec.Term) []cache.Object {
	return inSession(r, func(s *session) []cache.Object { return s.views.Find(view, term) })
}

// Complete reports whether the view has every object of the namespace.
func (r *Replica) Complete(view *spec.View, namespace string) bool {
	return inSession(r, func(s *session) bool { return s.views.Complete(view, s.monitor.status.Load(), namespace) })
}

// Bypass calls read if no later state of the view can be older than what it reads.
// That is so while the watcher leaves the objects out: to follow them takes a new
// one, which claims the stream before it lists.
func (r *Replica) Bypass(ctx context.Context, view *spec.View, namespace string, read func() error) error {
	isLeftOut := func(status protocol.Status) bool {
		resource, followed := status.Catalog.Resources[view.Resource]
		return status.Revision != 0 && (!followed || !resource.Scope.Covers(namespace))
	}
	s := r.session.Load()
	if s == nil || !isLeftOut(s.monitor.status.Load()) {
		return &worker.Requeue{After: event.StaleAfter} // Every key is queued sooner, once the view is complete.
	}
	if err := read(); err != nil {
		return err
	}
	status, err := s.monitor.refresh(ctx)
	if err != nil {
		return err
	}
	succeeded, err := s.conn.ClaimedSince(ctx, s.layout.Incarnation, status.Sequence)
	if err == nil && (succeeded || !isLeftOut(status)) {
		return &worker.Requeue{After: event.HeartbeatInterval}
	}
	return err
}
