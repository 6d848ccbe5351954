// Package worker reconciles keys: each in one worker at a time, urgent ones
// first, and failing ones again with backoff. It knows neither the broker nor
// any object, and tells [Progress] what must be remembered.
package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
)

// Lease is the replica's right to work.
type Lease interface {
	Await(context.Context) error
	Guard(context.Context) (context.Context, context.CancelFunc)
}

// Progress records outcomes. No method may block.
type Progress interface {
	SetStuck(protocol.Record)
	// StuckIsWritten reports whether the broker has the last word on that.
	StuckIsWritten(event.Key) bool
	ClearStuck(event.Key)
	Wake(event.Key)
	ClearWake(key event.Key, served stream.Revision)
}

// Cache is where one partition's keys come from.
type Cache interface {
	// Ready reports whether the key can run. If not, it is added again when it can.
	Ready(event.Key) bool
	// Succeeded says that an attempt has done all for what it read.
	Succeeded(event.Key)
	// Done says that the key has succeeded, for all triggers up to that version.
	Done(key event.Key, version uint64)
}

// Config holds all that a pool depends on.
type Config struct {
	Caller
	Reconcile func(context.Context, event.Key) error
	// Batch may be nil.
	Batch      *spec.Batch
	Workers    int
	Timeout    time.Duration
	Backoff    backoff.Policy
	Partitions int
	Lease      Lease
	Progress   Progress
}

// Pool is a replica's workers, which its partitions share.
type Pool struct {
	Config
	queue      *queue[event.Key]
	batcher    *batcher
	partitions []atomic.Pointer[Partition]
	adds       atomic.Uint64
}

// NewPool returns a pool with no partition open.
func NewPool(config Config) *Pool {
	p := &Pool{Config: config, queue: newQueue[event.Key](max(config.Workers/2, 1)), partitions: make([]atomic.Pointer[Partition], config.Partitions)}
	p.batcher = newBatcher(p)
	return p
}

// Run works until ctx ends. That fails the keys that wait for a batch.
func (p *Pool) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range p.Workers {
		workers.Go(func() { p.work(ctx) })
	}
	p.batcher.run(ctx, workers.Wait)
}

// locked runs f on the key's partition, if that is open.
func (p *Pool) locked(key event.Key, f func(*Partition)) {
	if part := p.partitions[key.Partition(p.Partitions)].Load(); part != nil {
		part.mu.Lock()
		defer part.mu.Unlock()
		if !part.closing {
			f(part)
		}
	}
}

// Add queues the key, if its partition is open.
func (p *Pool) Add(key event.Key, lane Lane, trigger Trigger) {
	p.locked(key, func(part *Partition) { p.add(part, key, lane, trigger) })
}

func (p *Pool) add(part *Partition, key event.Key, lane Lane, trigger Trigger) *task {
	t := p.expect(part, key, trigger)
	if t.failures > 0 && lane != Fresh {
		lane = Retry
	}
	p.Metrics.Adds.Inc()
	p.adds.Add(1)
	p.queue.Add(key, lane)
	return t
}

// Expect counts the key as waiting, for an Add that is to come.
func (p *Pool) Expect(key event.Key, trigger Trigger) {
	p.locked(key, func(part *Partition) { p.expect(part, key, trigger) })
}

func (p *Pool) expect(part *Partition, key event.Key, trigger Trigger) *task {
	t := part.tasks[key]
	if t == nil {
		t = &task{}
		part.tasks[key] = t
	}
	if trigger.Since.IsZero() {
		trigger.Since = time.Now()
	}
	t.pending, t.dirty = t.pending.merge(trigger), true
	return t
}

// AddStuck carries on with a key of the stuck list, which only a success can take off it.
func (p *Pool) AddStuck(stuck protocol.Record) {
	p.locked(stuck.Key, func(part *Partition) {
		t := part.tasks[stuck.Key]
		if t == nil {
			t = p.add(part, stuck.Key, Retry, Trigger{})
		}
		if !t.stuck {
			t.stuck, t.failures = true, max(t.failures, stuck.Attempts)
			t.pending = t.pending.merge(Trigger{Since: stuck.Since})
		}
	})
}

// Share returns the fraction of all partitions that is open.
func (p *Pool) Share() float64 {
	open := 0
	for i := range p.partitions {
		if p.partitions[i].Load() != nil {
			open++
		}
	}
	return float64(open) / float64(p.Partitions)
}
