package engine

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/bus"
	"github.com/switchyard-k8s/switchyard/internal/notify"
	"github.com/switchyard-k8s/switchyard/internal/queue"
)

// tombstoneMemory is how long a deleted object's keys stay known, for the sake
// of partitions that change hands before those keys are done.
const tombstoneMemory = 10 * time.Minute

// related keeps a session's views, and wakes the keys that their objects map to.
//
// Every replica follows all related objects and wakes the keys that it owns, so
// a key never runs ahead of the view that woke it. The next owner of a key
// derives it from its own views. Only a key that no object maps to any longer
// needs a durable wake-up.
type related struct {
	session *session
	// position is the sequence that the views have reached, or nil until they are loaded.
	position notify.Value[*uint64]
	// doubted says that a reconcile was told Unknown for want of a synced watcher.
	doubted atomic.Bool
	// admitted says that all needed views have been complete at once.
	admitted atomic.Bool
	// resyncDue gathers the changes that concern every key.
	resyncDue notify.Bell

	mu     sync.RWMutex
	caches map[*View]*viewCache
	// references counts, by partition, the objects that map to each key.
	references []map[event.Key]int
}

type viewCache struct {
	entries map[event.Key]*viewEntry
	index   map[Term]map[event.Key]struct{}
	// complete is the resource's status when the view last caught up with a list.
	complete bus.ResourceStatus
}

type viewEntry struct {
	Object
	Description
	received time.Time
}

func newRelated(s *session) *related {
	r := &related{session: s, resyncDue: notify.NewBell(), caches: map[*View]*viewCache{}}
	for _, view := range s.views {
		r.caches[view] = &viewCache{entries: map[event.Key]*viewEntry{}, index: map[Term]map[event.Key]struct{}{}}
	}
	for range s.layout.Partitions {
		r.references = append(r.references, map[event.Key]int{})
	}
	return r
}

func (r *related) feed(slot int) bus.Feed {
	s := r.session
	return s.eventFeed(s.group.Follower(slot), s.viewResources(), event.AllPartitions)
}

func (r *related) follow(ctx context.Context) {
	s := r.session
	slot, err := s.member.Slot(ctx)
	if err != nil || len(s.views) == 0 {
		return
	}
	reconnect.Loop(ctx, func(ctx context.Context) error { return r.followOnce(ctx, slot) }, func(err error) { s.report(partViews, err) })
}

func (r *related) followOnce(ctx context.Context, slot int) error {
	s := r.session
	// Until the feed has caught up, what it delivers may be older than what we have.
	loading, tidied := map[event.Key]Object{}, time.Now()
	return s.conn.Follow(ctx, r.feed(slot), func(msg bus.Message) {
		switch object, ok := s.decode(msg); {
		case loading == nil:
			if ok {
				r.apply(object)
			}
			r.position.Store(&msg.Seq)
		case ok:
			loading[object.Key] = object
		}
	}, func(position uint64) error {
		if loading != nil {
			r.install(loading)
			if loading = nil; r.admitted.Load() {
				s.health.Report(partViews, nil)
			}
		}
		if time.Since(tidied) > tombstoneMemory {
			r.forgetTombstones()
			tidied = time.Now()
		}
		s.reached(position)
		r.position.Store(&position)
		return nil
	})
}

// install applies a load. An object that the stream no longer mentions becomes
// unknown, because a purge looks just like that.
func (r *related) install(loaded map[event.Key]Object) {
	for _, object := range loaded {
		r.apply(object)
	}
	for _, cache := range r.caches {
		for key, entry := range cache.entries {
			if _, mentioned := loaded[key]; !mentioned && entry.State == Present {
				r.apply(Object{Key: key, UID: entry.UID})
			}
		}
	}
}

// catchUp waits until the views hold all that the stream holds now, and the
// stream is not one that was emptied behind the watcher's back.
func (r *related) catchUp(ctx context.Context) error {
	s := r.session
	if len(s.views) == 0 {
		return nil
	}
	return reconnect.Retry(ctx, func(ctx context.Context) error {
		head, err := s.conn.Head(ctx, r.feed(0))
		if err != nil {
			return err
		}
		// A head that is lost with the broker's last writes never comes, so ask again in time.
		wait, cancel := context.WithTimeout(ctx, checkInterval)
		defer cancel()
		if _, err := r.position.Await(wait, func(position *uint64) bool { return position != nil && *position >= head }); err != nil {
			return err
		}
		return s.conn.CheckIntact(ctx, s.layout.Incarnation, s.status.Load().Sequence)
	}, func(err error) { s.log.Debug("The views have not caught up", zap.Error(err)) })
}

// trust records that the views are complete as the catalog describes.
func (r *related) trust(catalog bus.Catalog) {
	r.mu.Lock()
	for view, cache := range r.caches {
		cache.complete = catalog.Resources[view.resource]
	}
	r.mu.Unlock()
	if r.doubted.Swap(false) {
		r.session.resync()
	}
}

// provesAbsent reports whether an object that a view lacks does not exist.
func (r *related) provesAbsent(view *View, key event.Key) bool {
	cache, status := r.caches[view], r.session.status.Load()
	now, watched := status.Catalog.Resources[key.Resource]
	if view.Optional && (!watched || !now.Synced) {
		return false // It may stay so, and that is no reason to reconcile everything again.
	}
	if status.Err() != nil || !now.Synced || !cache.complete.Synced || now.Sequence != cache.complete.Sequence {
		r.doubted.Store(true)
		return false
	}
	return now.Scope.Covers(key.Namespace)
}

func (r *related) apply(object Object) {
	for _, view := range r.session.views {
		if view.resource == object.Key.Resource {
			r.update(view, object)
		}
	}
}

// update runs only in the feed's goroutine, which may therefore read without the lock.
func (r *related) update(view *View, object Object) {
	cache := r.caches[view]
	old := cache.entries[object.Key]
	if old == nil {
		old = &viewEntry{}
	}
	if object.sameMessage(old.Object) {
		return
	}
	entry := &viewEntry{Object: object, received: time.Now()}
	if err := r.describe(view, entry); err != nil {
		r.session.reportMalformed(object.Key.Subject(r.session.layout.Partitions), object.seq, err)
		entry.JSON = nil
		if entry.State == Present {
			entry.State = Unknown
		}
	}
	if entry.JSON == nil {
		entry.JSON, entry.Description = old.JSON, old.Description
	}
	if entry.State == Absent {
		entry.JSON, entry.Description = nil, Description{Keys: slices.Concat(old.Keys, entry.Keys)}
	}
	r.wake(slices.Concat(old.Keys, entry.Keys), r.replace(cache, old, entry))
	if view.WakesAll && (old.State != entry.State || !bytes.Equal(old.JSON, entry.JSON)) {
		r.resyncDue.Ring()
	}
}

func (r *related) resyncWhenDue(ctx context.Context) {
	for {
		select {
		case <-r.resyncDue:
			r.session.resync()
		case <-ctx.Done():
			return
		}
	}
}

// describe holds no lock, so that the service's function may read other views.
func (r *related) describe(view *View, entry *viewEntry) (err error) {
	if entry.JSON == nil {
		return nil
	}
	defer r.session.recoverInto(&err)
	if entry.Description, err = view.describe(entry.JSON); entry.Trimmed != nil {
		entry.JSON = entry.Trimmed
	}
	return err
}

// replace swaps an entry for another, or for nil, and returns the keys that
// this leaves without a reference.
func (r *related) replace(cache *viewCache, old, entry *viewEntry) (dropped []event.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(cache.entries, old.Key)
	for _, term := range old.Terms {
		if delete(cache.index[term], old.Key); len(cache.index[term]) == 0 {
			delete(cache.index, term)
		}
	}
	if entry != nil {
		cache.entries[entry.Key] = entry
		for _, term := range entry.Terms {
			if cache.index[term] == nil {
				cache.index[term] = map[event.Key]struct{}{}
			}
			cache.index[term][entry.Key] = struct{}{}
		}
		for _, key := range entry.Keys {
			r.referencesOf(key)[key]++
		}
	}
	for _, key := range old.Keys {
		counts := r.referencesOf(key)
		if counts[key]--; counts[key] == 0 {
			delete(counts, key)
			dropped = append(dropped, key)
		}
	}
	return dropped
}

func (r *related) wake(keys, dropped []event.Key) {
	for _, key := range keys {
		r.session.trigger(key, queue.Fresh, debt{})
	}
	for _, key := range dropped {
		r.session.ledger.wakeSoon(key)
	}
}

func (r *related) forgetTombstones() {
	for _, cache := range r.caches {
		for _, entry := range cache.entries {
			if entry.State == Absent && time.Since(entry.received) > tombstoneMemory {
				// During a pause no owner has seen the keys, however long ago they were woken.
				if dropped := r.replace(cache, entry, nil); r.session.pause.Load().InForce() {
					r.wake(nil, dropped)
				}
			}
		}
	}
}

func (r *related) referencesOf(key event.Key) map[event.Key]int {
	return r.references[key.Partition(len(r.references))]
}

func (r *related) refersTo(key event.Key) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.referencesOf(key)[key] > 0
}

// keysIn returns the keys of a partition that related objects map to.
func (r *related) keysIn(partition int) (keys []event.Key) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for key := range r.references[partition] {
		keys = append(keys, key)
	}
	return keys
}
