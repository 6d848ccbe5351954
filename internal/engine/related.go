package engine

import (
	"context"
	"slices"
	"sync"
	"time"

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

	mu     sync.RWMutex
	caches map[*View]*viewCache
	// references counts, by partition, the objects that map to each key.
	references []map[event.Key]int
}

type viewCache struct {
	entries map[event.Key]*viewEntry
	index   map[Term]map[event.Key]struct{}
	// scope is nil until the view has been complete.
	scope *bus.Scope
}

type viewEntry struct {
	Object
	Description
	// seen is when the feed last delivered the object.
	seen time.Time
}

func newRelated(s *session) *related {
	r := &related{session: s, caches: map[*View]*viewCache{}}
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
	reconnect.Loop(ctx, func(ctx context.Context) error {
		started, tidied := time.Now(), time.Time{}
		return s.conn.Follow(ctx, r.feed(slot), func(msg bus.Message) {
			if r.receive(msg); !tidied.IsZero() {
				r.position.Store(&msg.Seq)
			}
		}, func(position uint64) error {
			if tidied.IsZero() && r.trusted() {
				s.health.Report(partViews, nil)
			}
			if time.Since(tidied) > tombstoneMemory {
				r.tidy(started)
				tidied = time.Now()
			}
			s.reached(position)
			r.position.Store(&position)
			return nil
		})
	}, func(err error) { s.report(partViews, err) })
}

// catchUp waits until the views hold all that the stream holds now.
func (r *related) catchUp(ctx context.Context) error {
	s := r.session
	if len(s.views) == 0 {
		return nil
	}
	var head uint64
	err := reconnect.Retry(ctx, func(ctx context.Context) (err error) {
		head, err = s.conn.Head(ctx, r.feed(0))
		return err
	}, func(error) {}) // The feed meets the same trouble, and reports it.
	if err == nil {
		_, err = r.position.Await(ctx, func(position *uint64) bool { return position != nil && *position >= head })
	}
	return err
}

// trust records that the views are complete within the catalog's scopes.
func (r *related) trust(catalog bus.Catalog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for view, cache := range r.caches {
		cache.scope = new(catalog.Resources[view.resource].Scope)
	}
}

func (r *related) trusted() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.caches[r.session.views[0]].scope != nil
}

func (r *related) receive(msg bus.Message) {
	object, ok := r.session.decode(msg)
	if !ok {
		return
	}
	for _, view := range r.session.views {
		if view.resource == object.Key.Resource {
			r.update(view, object, msg)
		}
	}
}

// update runs only in the feed's goroutine, which may therefore read without the lock.
func (r *related) update(view *View, object Object, msg bus.Message) {
	cache := r.caches[view]
	old := cache.entries[object.Key]
	if old == nil {
		old = &viewEntry{}
	}
	if old.seen = time.Now(); object.seq <= old.seq {
		return
	}
	entry := &viewEntry{Object: object, seen: old.seen}
	if err := r.describe(view, entry); err != nil {
		r.session.reportMalformed(msg, err)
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
}

// describe holds no lock, so that the service's function may read other views.
func (r *related) describe(view *View, entry *viewEntry) (err error) {
	if entry.JSON == nil {
		return nil
	}
	defer r.session.recoverInto(&err)
	entry.Description, err = view.describe(entry.JSON)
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

// tidy forgets old tombstones, and objects that a feed which started at the
// given time never delivered: their tombstones came and went while we were away.
func (r *related) tidy(feedStarted time.Time) {
	for _, cache := range r.caches {
		for _, entry := range cache.entries {
			switch {
			case entry.State == Absent && time.Since(entry.seen) > tombstoneMemory:
				r.replace(cache, entry, nil)
			case entry.State != Absent && entry.seen.Before(feedStarted):
				r.wake(entry.Keys, r.replace(cache, entry, nil))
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
