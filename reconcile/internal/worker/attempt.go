package worker

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

// stuckAfter is the number of consecutive failures that lists a key as stuck.
const stuckAfter = 5

var silence = zap.NewNop()

// attempt is one run of a key, from the reconcile to the end of its batch.
type attempt struct {
	pool      *Pool
	partition *Partition
	task      *task
	key       event.Key
	id        uint64
	trigger   Trigger
	started   time.Time
	// requeue is what the reconcile asked for beside a batch, or nil.
	requeue error
	// notes belong to whoever holds the partition's lock.
	notes []protocol.Note
}

// logger is made on demand, since most reconciles have nothing to say.
func (a *attempt) logger() *zap.Logger {
	return a.pool.Log.WithLazy(zap.Stringer("key", a.key), zap.String("reconcileID", strconv.FormatUint(a.id, 36)))
}

func (p *Pool) work(ctx context.Context) {
	for p.Lease.Await(ctx) == nil {
		key, waited, err := p.queue.Get(ctx)
		if err != nil {
			return
		}
		if a := p.begin(key); a == nil {
			p.queue.Done(key)
		} else {
			p.Metrics.QueueDuration.Observe(waited.Seconds())
			a.run()
		}
	}
}

// begin returns nil if the key needs no run here, or cannot have one yet.
func (p *Pool) begin(key event.Key) (a *attempt) {
	if part := p.partitions[key.Partition(p.Partitions)].Load(); part == nil || !part.cache.Ready(key) {
		return nil
	}
	p.locked(key, func(part *Partition) {
		if t := part.tasks[key]; t != nil {
			part.running.Add(1)
			a = &attempt{pool: p, partition: part, task: t, key: key, id: rand.Uint64(), trigger: t.pending, started: time.Now()}
			t.attempt, t.pending, t.dirty = a, Trigger{Version: t.pending.Version}, false
		}
	})
	return a
}

func (a *attempt) run() {
	p := a.pool
	p.Metrics.ActiveWorkers.Inc()
	err := p.CallAsOwner(context.WithValue(a.partition.ctx, loggerKey{}, a), p.Timeout, func(ctx context.Context) error { return p.Reconcile(ctx, a.key) })
	p.Metrics.ActiveWorkers.Dec()
	p.Metrics.ObserveReconcile(time.Since(a.started))

	switch result := ResultOf(err); {
	case !result.Batched:
		a.finish(err, false)
	case p.Batch == nil:
		a.finish(&PermanentError{errors.New("the reconciler asked for a batch and the service declared none")}, false)
	default:
		if result.Requeue {
			a.requeue = &Requeue{result.After}
		}
		p.queue.Park(a.key)
		p.batcher.add(a)
	}
}

// finish is the one place where a result becomes requeues, records, metrics and logs.
// It is silent about a result that has been logged for a whole batch.
func (a *attempt) finish(err error, silent bool) {
	p, t := a.pool, a.task
	defer a.partition.running.Done()
	log := silence
	if !silent && (err != nil || p.Log.Core().Enabled(zap.DebugLevel)) {
		log = a.logger()
	}
	// Before the key can run again.
	if err == nil {
		a.partition.cache.Succeeded(a.key)
	}
	done := false
	a.partition.mu.Lock()
	t.attempt = nil
	switch result := ResultOf(err); {
	case errors.Is(err, errInterrupted):
		a.giveBack(a.trigger)
		t.dirty = true
		p.queue.Again(a.key, Missed, 0)
	case result.Failed, result.Batched: // A batch cannot pass a key on to another.
		a.fail(err, result.Permanent, log)
	case result.Requeue:
		a.requeueAfter(result.After)
		log.Debug("Reconciled for now", zap.Duration("comeBackAfter", result.After))
	default:
		done = a.succeed()
		log.Debug("Reconciled")
	}
	a.partition.mu.Unlock()
	if done {
		a.partition.cache.Done(a.key, a.trigger.Version)
	}
}

// succeed reports whether the key has nothing more to do.
func (a *attempt) succeed() (done bool) {
	a.complete()
	a.pool.Metrics.Successes.Inc()
	if a.trigger.Wake != 0 {
		a.pool.Progress.ClearWake(a.key, a.trigger.Wake)
	}
	if !a.task.dirty {
		delete(a.partition.tasks, a.key)
	}
	a.pool.queue.Done(a.key)
	return !a.task.dirty
}

// requeueAfter keeps a wake-up and a tombstone, which may be all that tells a next owner of the key.
func (a *attempt) requeueAfter(delay time.Duration) {
	kept := Trigger{Wake: a.trigger.Wake}
	if a.trigger.Change == event.Delete {
		kept.Seq, kept.Change, a.trigger.Change = earlier(a.trigger.Seq, a.task.listing), event.Delete, ""
		if a.task.stuck { // The watermark may have passed it, so another list must take over.
			a.pool.Progress.Wake(a.key)
		}
	}
	a.complete()
	a.pool.Metrics.Requeues.Inc()
	a.giveBack(kept)
	a.task.due = time.Now().Add(delay)
	a.pool.queue.Again(a.key, Missed, delay)
}

func (a *attempt) complete() {
	p := a.pool
	if a.trigger.Change != "" {
		p.Metrics.ObserveChange(max(time.Since(a.trigger.Since), 0))
	}
	a.keepNotes(a.notes)
	if a.task.stuck {
		p.Progress.ClearStuck(a.key)
	}
	a.task.failures, a.task.lastError, a.task.stuck, a.task.listing = 0, nil, false, 0
}

func (a *attempt) fail(err error, permanent bool, log *zap.Logger) {
	p, t := a.pool, a.task
	a.trigger.Since = cmp.Or(a.trigger.Since, a.started)
	a.keepNotes(nil)
	t.failures++
	if t.stuck = t.stuck || permanent || t.failures >= stuckAfter; t.stuck {
		t.listing, a.trigger.Seq = earlier(t.listing, a.trigger.Seq), 0
	}
	a.giveBack(a.trigger)
	delay := p.Backoff.Delay(t.failures)
	if permanent {
		delay = p.Backoff.Delay(math.MaxInt)
	}
	t.lastError, t.due = err, time.Now().Add(delay)
	if t.stuck {
		p.Progress.SetStuck(protocol.Record{
			Key: a.key, Error: protocol.ErrorText(err), Permanent: permanent, Attempts: t.failures, Since: t.pending.Since, NextRetry: t.due,
		})
	}
	p.Metrics.ObserveFailure(permanent)
	log.Error("Reconcile failed", zap.Error(err), zap.Int("attempts", t.failures), zap.Bool("stuck", t.stuck), zap.Duration("retryIn", delay))
	p.queue.Again(a.key, Retry, delay)
}

// giveBack leaves to the next attempt what this one did not complete.
func (a *attempt) giveBack(trigger Trigger) {
	a.task.pending = trigger.merge(a.task.pending)
}
