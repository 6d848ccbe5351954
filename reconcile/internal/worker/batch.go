package worker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// batcher collects the attempts that returned ErrBatched. Their keys count as
// running until the batch ends, so they are neither done nor handed over.
type batcher struct {
	pool    *Pool
	changed notify.Bell

	mu       sync.Mutex
	attempts []*attempt
	// began is when the first of them came, and flushed says that they wait no longer.
	began   time.Time
	flushed bool
}

func newBatcher(p *Pool) *batcher { return &batcher{pool: p, changed: notify.NewBell()} }

func (b *batcher) add(a *attempt) {
	b.mu.Lock()
	if len(b.attempts) == 0 {
		b.began, b.flushed = time.Now(), false
		b.changed.Ring()
	}
	b.attempts = append(b.attempts, a)
	full := len(b.attempts) == b.pool.Batch.MaxKeys
	b.mu.Unlock()
	a.partition.mu.Lock()
	defer a.partition.mu.Unlock()
	if full || a.partition.closing {
		b.flush()
	}
}

// wait goes by the share as it is now, since a replica that starts opens its partitions one by one.
func (b *batcher) wait() time.Duration {
	if b.pool.Batch.Shared {
		return time.Duration(float64(b.pool.Batch.Wait) / b.pool.Share())
	}
	return b.pool.Batch.Wait
}

// flush ends the wait of the keys collected so far.
func (b *batcher) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushed = true
	b.changed.Ring()
}

func (b *batcher) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.attempts)
}

// run finishes batches until ctx ends, and then fails all that the workers have left.
func (b *batcher) run(ctx context.Context, awaitWorkers func()) {
	for ctx.Err() == nil {
		attempts, later := b.take()
		if len(attempts) > 0 {
			b.finish(ctx, attempts)
			continue
		}
		select {
		case <-b.changed:
		case <-later:
		case <-ctx.Done():
		}
	}
	awaitWorkers()
	for b.flush(); b.size() > 0; {
		attempts, _ := b.take()
		b.finish(ctx, attempts)
	}
}

// take returns a batch that is due, or else a channel for when one will be.
func (b *batcher) take() ([]*attempt, <-chan time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := len(b.attempts)
	if count == 0 {
		return nil, nil
	}
	if wait := b.wait() - time.Since(b.began); wait > 0 && !b.flushed {
		return nil, time.After(wait)
	}
	if limit := b.pool.Batch.MaxKeys; limit > 0 {
		count = min(count, limit)
	}
	taken := b.attempts[:count:count]
	if b.attempts = b.attempts[count:]; len(b.attempts) == 0 {
		b.attempts = nil
	}
	return taken, nil
}

func (b *batcher) finish(ctx context.Context, attempts []*attempt) {
	p := b.pool
	keys, ofKeys := make([]event.Key, len(attempts)), make(map[event.Key]*attempt, len(attempts))
	for i, a := range attempts {
		keys[i], ofKeys[a.key] = a.key, a
	}
	ctx = context.WithValue(ctx, attemptsKey{}, ofKeys)
	byKey, ofAll := splitBatch(p.CallAsOwner(WithLogger(ctx, p.Log), cmp.Or(p.Batch.Timeout, p.Timeout), func(ctx context.Context) error {
		return p.Batch.Finish(ctx, keys)
	}))
	if ResultOf(ofAll).Failed && !errors.Is(ofAll, errInterrupted) {
		p.Log.Error("Batch failed", zap.Int("keys", len(keys)), zap.Error(ofAll))
	}
	for _, a := range attempts {
		err := errors.Join(ofAll, byKey[a.key])
		if !ResultOf(err).Failed {
			err = errors.Join(err, a.requeue)
		}
		a.finish(err, byKey[a.key] == nil)
	}
}
