package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
)

// handoverGrace is how long running reconciles may delay the partition's other
// keys at a handover. The next owner repeats those that are cut off.
const handoverGrace = 2 * time.Second

var errHandover = errors.New("the partition is moving to another replica")

// Partition holds the tasks of one spell of ownership.
type Partition struct {
	pool  *Pool
	index int
	cache Cache
	// ctx is the parent of every reconcile's context.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mu       sync.Mutex
	tasks    map[event.Key]*task
	outcomes map[event.Key]outcome
	closing  bool
}

// Open takes the keys of a partition from now on. Its reconciles end with ctx.
func (p *Pool) Open(ctx context.Context, index int, cache Cache) *Partition {
	part := &Partition{pool: p, index: index, cache: cache, tasks: map[event.Key]*task{}, outcomes: map[event.Key]outcome{}}
	part.ctx, part.cancel = context.WithCancelCause(ctx)
	p.partitions[index].Store(part)
	p.batcher.changed.Ring()
	return part
}

// Close returns once none of the keys is running, and runs no more.
func (p *Partition) Close() {
	p.mu.Lock()
	p.closing = true
	p.mu.Unlock()
	p.pool.batcher.flush()
	cutOff := time.AfterFunc(handoverGrace, func() { p.cancel(errHandover) })
	p.running.Wait()
	cutOff.Stop()
	p.cancel(errHandover)
	p.pool.partitions[p.index].Store(nil)
}

// Unfinished returns the oldest message that is neither done nor on the stuck list, or 0.
func (p *Partition) Unfinished() (seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, t := range p.tasks {
		if t.listing != 0 && p.pool.Progress.StuckIsWritten(key) {
			t.listing = 0
		}
		if seq = earlier(seq, earlier(t.pending.Seq, t.listing)); t.attempt != nil {
			seq = earlier(seq, t.attempt.trigger.Seq)
		}
	}
	return seq
}
