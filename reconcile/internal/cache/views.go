package cache

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

// TombstoneMemory is how long a deleted object's keys stay known, for the sake
// of partitions that change hands before those keys are done.
const TombstoneMemory = 10 * time.Minute

// Views holds the objects of all of a service's views, and wakes the keys that they map to.
//
// Every replica follows all of them and wakes the keys that it owns, so a key
// never runs ahead of the view that woke it. The next owner of a key derives it
// from its own views. Only a key that no object maps to any longer needs a durable wake-up.
type Views struct {
	position
	config  Config
	service *spec.Service
	// ResyncDue gathers the changes that concern every key.
	ResyncDue   notify.Bell
	wakeDurably func(event.Key)
	// proven says that the views that are needed match the watcher's checksums.
	proven notify.Value[bool]
	// doubted says that a reader was told Unknown of a view that was not complete yet.
	doubted atomic.Bool

	// writing lets one writer run at a time, which may then read without mu.
	writing sync.Mutex
	proof   *proof
	// catalog is the revision that was last verified.
	catalog   stream.Revision
	wasProven bool
	mu        sync.RWMutex
	views     map[*spec.View]*view
	// references counts, by partition, the objects that map to each key.
	references []map[event.Key]int
}

type view struct {
	entries map[event.Key]*entry
	index   map[spec.Term]map[event.Key]struct{}
	// verdict is a copy of the proof's, for readers.
	verdict verdict
	// suspect says that partitions may have been taken over while it was not proven. Their last owner may have known newer versions.
	suspect bool
}

type entry struct {
	Object
	spec.Description
	updated time.Time
}

// NewViews returns empty views.
func (c Config) NewViews(service *spec.Service, wakeDurably func(event.Key)) *Views {
	v := &Views{config: c, service: service, proof: newProof(event.AllPartitions), ResyncDue: notify.NewBell(), wakeDurably: wakeDurably, views: map[*spec.View]*view{}}
	for _, d := range service.Views {
		v.views[d] = &view{entries: map[event.Key]*entry{}, index: map[spec.Term]map[event.Key]struct{}{}}
	}
	for range c.Partitions {
		v.references = append(v.references, map[event.Key]int{})
	}
	return v
}

// NewLoad returns an empty load. It holds all objects until they are proven, so it keeps
// only what the views will, and of a tombstone only the keys that it wakes.
func (v *Views) NewLoad() *Load {
	return v.config.newLoad(func(object *Object) bool {
		if !object.Deleted {
			v.trim(object)
			return true
		}
		for declared := range v.views {
			if e := (entry{Object: *object}); declared.Resource == e.Key.Resource && v.describe(declared, &e) == nil {
				object.keys = append(object.keys, e.Keys...)
			}
		}
		object.JSON = nil
		return len(object.keys) > 0
	})
}

// trim leaves an object whole if several views need it.
func (v *Views) trim(object *Object) {
	var only *spec.View
	for declared := range v.views {
		if declared.Resource == object.Key.Resource && only != nil {
			return
		} else if declared.Resource == object.Key.Resource {
			only = declared
		}
	}
	if only == nil || only.Trim == nil || object.JSON == nil {
		return
	}
	v.mu.RLock()
	known := v.views[only].entries[object.Key]
	v.mu.RUnlock()
	if known != nil && known.State == Present && object.sameMessage(known.Object) {
		object.JSON = known.JSON
		return
	}
	var err error // Describing it will fail again, and say so.
	defer v.config.Recover(&err)
	object.JSON = only.Trim(object.JSON)
}

// Install takes a load that reached position. Until Verify proves it, the views stay as they were.
func (v *Views) Install(load *Load, position uint64) {
	v.writing.Lock()
	defer v.writing.Unlock()
	for _, object := range v.proof.load(load.objects, position) {
		v.apply(object)
	}
	v.publishVerdicts(func(event.Resource) bool { return false })
	v.Reach(position)
}

// Receive takes a message that follows the load.
func (v *Views) Receive(msg stream.Message) {
	object, ok := v.config.decode(msg)
	v.writing.Lock()
	defer v.writing.Unlock()
	if ok {
		v.proof.receive(object)
		v.apply(object)
	}
	v.Reach(msg.Seq)
}

// Verify compares the copy with a status that was written after the load, and applies what that proves.
func (v *Views) Verify(status protocol.Status, final bool) Finding {
	v.writing.Lock()
	defer v.writing.Unlock()
	viewed := v.service.Viewed()
	finding := v.proof.compare(status, func(r event.Resource) bool { return slices.Contains(viewed, r) }, final, v.apply, func(Object) {})
	// A replica that was whole once works on with a view that cannot be listed, which stays incomplete.
	v.publishVerdicts(func(r event.Resource) bool {
		return v.wasProven && !finding.Early && isFailing(status.Catalog.Resources[r])
	})
	lacking := slices.ContainsFunc(v.service.Views, func(declared *spec.View) bool {
		listed := status.Catalog.Resources[declared.Resource]
		return (listed.Synced || !declared.Optional) && !v.proof.verdicts[declared.Resource].completes(listed)
	})
	// One resource that fails must not keep the keys that wait for another waiting.
	if (!lacking || status.Revision != v.catalog) && !finding.Early && v.doubted.Swap(false) {
		v.ResyncDue.Ring()
	}
	v.catalog, finding.Waiting = status.Revision, !v.proven.Load()
	return finding
}

func (v *Views) publishVerdicts(excused func(event.Resource) bool) {
	proven := true
	v.mu.Lock()
	for declared, view := range v.views {
		view.verdict = v.proof.verdicts[declared.Resource]
		proven = proven && (view.verdict.matched && view.verdict.strikes == 0 || declared.Optional || excused(declared.Resource))
	}
	for _, view := range v.views {
		view.suspect = !view.verdict.matched && (proven || view.suspect)
	}
	v.mu.Unlock()
	v.proven.Store(proven)
	v.wasProven = v.wasProven || proven
}

// Withholds reports whether any object waits for its proof.
func (v *Views) Withholds() bool {
	v.writing.Lock()
	defer v.writing.Unlock()
	return len(v.proof.withheld) > 0
}

// AwaitProven returns once the views that are needed are whole.
func (v *Views) AwaitProven(ctx context.Context) error {
	_, err := v.proven.Await(ctx, func(proven bool) bool { return proven })
	return err
}

func (v *Views) apply(object Object) {
	for declared, view := range v.views {
		if declared.Resource == object.Key.Resource {
			v.update(declared, view, object)
		}
	}
}

func (v *Views) update(declared *spec.View, view *view, object Object) {
	old := view.entries[object.Key]
	if old == nil {
		old = &entry{}
	}
	if object.sameMessage(old.Object) {
		return
	}
	next := &entry{Object: object, updated: time.Now()}
	if err := v.describe(declared, next); err != nil {
		v.config.ReportMalformed(stream.Message{Subject: object.Key.Subject(v.config.Partitions), Seq: object.seq}, err)
		if next.JSON = nil; next.State == Present {
			next.State = Unknown
		}
	}
	if next.JSON == nil {
		next.JSON, next.Description = old.JSON, old.Description
	}
	if next.State == Absent {
		next.JSON, next.Description = nil, spec.Description{Keys: slices.Concat(next.Keys, old.Keys, object.keys)}
	}
	unreferenced := v.replace(view, old, next)
	for _, key := range slices.Concat(old.Keys, next.Keys) {
		v.config.Queue.Add(key, worker.Fresh, worker.Trigger{})
	}
	for _, key := range unreferenced {
		v.wakeDurably(key)
	}
	if declared.WakesAll && (old.State != next.State || !bytes.Equal(old.JSON, next.JSON)) {
		v.ResyncDue.Ring()
	}
}

// describe runs without mu, so that the service's function may read other views.
func (v *Views) describe(declared *spec.View, e *entry) (err error) {
	if e.JSON == nil {
		return nil
	}
	defer v.config.Recover(&err)
	if e.Description, err = declared.Describe(e.JSON); e.Trimmed != nil {
		e.JSON = e.Trimmed
	}
	return err
}

// replace swaps an entry for another, or for nil, and returns the keys that this leaves without a reference.
func (v *Views) replace(view *view, old, next *entry) (unreferenced []event.Key) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(view.entries, old.Key)
	for _, term := range old.Terms {
		if delete(view.index[term], old.Key); len(view.index[term]) == 0 {
			delete(view.index, term)
		}
	}
	if next != nil {
		view.entries[next.Key] = next
		for _, term := range next.Terms {
			if view.index[term] == nil {
				view.index[term] = map[event.Key]struct{}{}
			}
			view.index[term][next.Key] = struct{}{}
		}
		for _, key := range next.Keys {
			v.referencesOf(key)[key]++
		}
	}
	for _, key := range old.Keys {
		counts := v.referencesOf(key)
		if counts[key]--; counts[key] == 0 {
			delete(counts, key)
			unreferenced = append(unreferenced, key)
		}
	}
	return unreferenced
}

// ForgetTombstones drops the old ones. During a pause no owner has seen their keys, which are then woken durably.
func (v *Views) ForgetTombstones(paused bool) {
	v.writing.Lock()
	defer v.writing.Unlock()
	for _, view := range v.views {
		for _, entry := range view.entries {
			if entry.State != Absent || time.Since(entry.updated) < TombstoneMemory {
				continue
			}
			for _, key := range v.replace(view, entry, nil) {
				if paused {
					v.wakeDurably(key)
				}
			}
		}
	}
}

func (v *Views) referencesOf(key event.Key) map[event.Key]int {
	return v.references[key.Partition(len(v.references))]
}
