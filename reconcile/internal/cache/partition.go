package cache

import (
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

const tombstoneBytes = 256 << 10

// Partition holds the watched objects of one partition, for one spell of ownership.
type Partition struct {
	position
	config  Config
	service *spec.Service

	mu      sync.Mutex
	objects map[event.Key]Object
	writes  map[event.Key]writeLog
	proof   *proof
	version uint64
	// resume is the sequence from which the last load took messages for unfinished.
	resume uint64
}

// NewPartition returns an empty cache.
func (c Config) NewPartition(index int, service *spec.Service) *Partition {
	return &Partition{config: c, service: service, objects: map[event.Key]Object{}, writes: map[event.Key]writeLog{}, proof: newProof(index)}
}

// NewLoad returns an empty load. Messages before resume are finished, unless
// their key is listed. A day's deletes may far outnumber the live objects, so it
// drops those that are finished, and leaves all but the first bodies on the stream.
func (p *Partition) NewLoad(resume uint64, listed map[event.Key]bool) *Load {
	room := tombstoneBytes
	return p.config.newLoad(func(object *Object) bool {
		if !object.Deleted {
			return true
		}
		if object.seq < resume && !listed[object.Key] {
			return false
		}
		if room -= len(object.JSON); room < 0 {
			object.JSON, object.BodyOnStream = nil, true
		}
		return true
	})
}

// Install takes a load that reached position. It calls open first, and no key
// that this queues can read the cache before the load is in it.
func (p *Partition) Install(load *Load, position, resume uint64, open func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	open()
	p.resume = resume
	for _, object := range p.proof.load(load.objects, position) {
		if !object.sameMessage(p.objects[object.Key]) || object.seq >= resume {
			p.release(object)
		}
	}
	for _, objects := range p.proof.withheld {
		for key, object := range objects {
			_, trigger := p.urgency(object)
			p.config.Queue.Expect(key, trigger)
		}
	}
	p.Reach(position)
}

// urgency puts what the service has missed ahead of what it only checks again.
func (p *Partition) urgency(loaded Object) (worker.Lane, worker.Trigger) {
	switch {
	case loaded.seq >= p.resume && !loaded.vanished:
		return worker.Missed, loaded.trigger(time.Unix(0, loaded.stored))
	case loaded.Deleted:
		return worker.Backlog, worker.Trigger{Change: event.Delete}
	}
	return worker.Backlog, worker.Trigger{}
}

// release queues a loaded object's key.
func (p *Partition) release(object Object) {
	lane, trigger := p.urgency(object)
	if !object.vanished {
		p.set(object, lane, trigger)
		return
	}
	// Nobody saw it deleted, so that is for the sweep and its guard.
	if p.objects[object.Key].State != Absent {
		delete(p.objects, object.Key)
	}
	p.config.Queue.Add(object.Key, lane, trigger)
}

func (p *Partition) set(object Object, lane worker.Lane, trigger worker.Trigger) {
	p.version++
	object.version, trigger.Version = p.version, p.version
	p.objects[object.Key] = object
	p.config.Queue.Add(object.Key, lane, trigger)
}

// Verify compares the copy with a status that was written after the load, and queues what that proves.
func (p *Partition) Verify(status protocol.Status, final bool) Finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.proof.compare(status, p.service.Watches, final, p.release, func(object Object) {
		p.config.Queue.Add(object.Key, worker.Backlog, worker.Trigger{})
	})
}

// Receive takes a message that follows the load, and queues its key. Only one
// beyond all that it has seen counts, so a repeat never applies an older state.
func (p *Partition) Receive(msg stream.Message) {
	if p.Reached(msg.Seq) {
		return
	}
	object, ok := p.config.decode(msg)
	filtered := ok && p.isFiltered(object)
	p.mu.Lock()
	defer p.mu.Unlock()
	// The position moves after the queue, so a watermark that reads it first misses nothing.
	defer p.Reach(msg.Seq)
	if !ok {
		return
	}
	p.logWrites(object.Key, msg)
	if p.proof.receive(object); filtered {
		p.objects[object.Key] = object
		return
	}
	observed, _ := time.Parse(time.RFC3339Nano, msg.Header.Get(event.HeaderObserved)) // If unreadable, it counts from now.
	object.received = time.Now().UnixNano()
	p.set(object, worker.Fresh, object.trigger(observed))
}

// isFiltered reports whether the service has no interest in a change. It runs the service's code, so holds no lock.
func (p *Partition) isFiltered(object Object) bool {
	matters := p.service.Filters[object.Key.Resource]
	if matters == nil || object.State != Present || !p.Ready(object.Key) {
		return false
	}
	old, _ := p.Get(object.Key, event.Catalog{})
	var err error
	defer p.config.Recover(&err)
	return old.State == Present && old.UID == object.UID && !matters(old.JSON, object.JSON)
}

// Ready reports whether a reconcile of the key would see its object.
func (p *Partition) Ready(key event.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.proof.waits(key)
}

// Get reports whether the stream has anything on the key that is not done with.
func (p *Partition) Get(key event.Key, catalog event.Catalog) (_ Object, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.get(key, catalog)
}

func (p *Partition) get(key event.Key, catalog event.Catalog) (_ Object, known bool) {
	object, known := p.objects[key]
	_, withheld := p.proof.withheld[key.Resource][key]
	if withheld && object.State == Absent { // It may be back.
		object = Object{}
	}
	// Out of the watcher's sight, another object may have taken the name since.
	if object.State == Absent && !catalog.Resources[key.Resource].Scope.Covers(key.Namespace) && time.Since(time.Unix(0, object.received)) > event.StaleAfter {
		object.State = Unknown
	}
	object.Key = key
	return object, known || withheld
}

// Complete reports whether the partition is proven to have every object of the resource.
func (p *Partition) Complete(resource event.Resource, catalog event.Catalog) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.proof.verdicts[resource].proves(catalog.Resources[resource])
}

// Withholds reports whether any object waits for its proof.
func (p *Partition) Withholds() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.proof.withheld) > 0
}

// DeclareAbsent stands in for a tombstone, unless a message has come meanwhile or the copy is in doubt.
func (p *Partition) DeclareAbsent(key event.Key, catalog event.Catalog) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.objects[key]; !known && p.proof.verdicts[key.Resource].proves(catalog.Resources[key.Resource]) {
		p.set(Object{Key: key, State: Absent}, worker.Backlog, worker.Trigger{})
	}
}

// Done drops a tombstone that has been reconciled.
func (p *Partition) Done(key event.Key, version uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if object := p.objects[key]; object.State == Absent && object.version <= version {
		delete(p.objects, key)
	}
}

// Resync queues every key.
func (p *Partition) Resync() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.objects {
		p.config.Queue.Add(key, worker.Backlog, worker.Trigger{})
	}
}
