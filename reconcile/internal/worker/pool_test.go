package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
)

// journal stands in for all that a pool depends on, and notes what it is told.
type journal struct {
	mu    sync.Mutex
	lines []string
	// unwritten holds up the stuck list.
	unwritten atomic.Bool
}

func (j *journal) note(words ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprint(words))
}

// expect checks what has been noted since it was last called, once all is still.
func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, want) {
		t.Fatalf("got %q, want %q", j.lines, want)
	}
	j.lines = nil
}

func (j *journal) StuckIsWritten(event.Key) bool              { return !j.unwritten.Load() }
func (j *journal) Wake(key event.Key)                         { j.note("wake", key.Name) }
func (j *journal) SetStuck(stuck protocol.Record)             { j.note("stuck", stuck.Key.Name) }
func (j *journal) ClearStuck(key event.Key)                   { j.note("unstuck", key.Name) }
func (j *journal) ClearWake(key event.Key, _ stream.Revision) { j.note("woken", key.Name) }
func (j *journal) Done(event.Key, uint64)                     {}
func (j *journal) Succeeded(event.Key)                        {}
func (j *journal) Ready(event.Key) bool                       { return true }
func (j *journal) Await(ctx context.Context) error            { return ctx.Err() }

func (j *journal) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

// start returns a running pool of which the first of two partitions is open.
func start(t *testing.T, batch *spec.Batch, reconcile func(context.Context, event.Key) error) (_ *Pool, _ *journal, _ *Partition) {
	j := &journal{}
	p := NewPool(Config{
		Caller:    Caller{Log: zap.NewNop(), Metrics: metrics.New(prometheus.NewRegistry(), "test", 4, nil)},
		Reconcile: reconcile, Batch: batch, Workers: 4, Timeout: time.Hour, Backoff: backoff.Policy{First: time.Second, Max: time.Minute},
		Partitions: 2, Lease: j, Progress: j,
	})
	go p.Run(t.Context())
	return p, j, p.Open(t.Context(), 0, j)
}

// These keys are in the first partition.
var a, c = event.Key{Name: "a"}, event.Key{Name: "c"}

func upsert(seq uint64) Trigger    { return Trigger{Seq: seq, Change: event.Upsert} }
func tombstone(seq uint64) Trigger { return Trigger{Seq: seq, Change: event.Delete} }

// expectUnfinished checks the oldest message that holds the watermark back, once all is still.
func expectUnfinished(t *testing.T, p *Partition, want uint64) {
	t.Helper()
	synctest.Wait()
	if got := p.Unfinished(); got != want {
		t.Fatalf("message %d is unfinished, want %d", got, want)
	}
}

func TestFailingKeyBacksOffAndIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls []time.Time
		p, j, _ := start(t, nil, func(context.Context, event.Key) error {
			if calls = append(calls, time.Now()); len(calls) <= stuckAfter {
				return errors.Join(errors.New("down"), &Requeue{time.Millisecond})
			}
			return nil
		})
		p.Add(a, Fresh, upsert(1))
		time.Sleep(time.Hour)
		j.expect(t, "[stuck a]", "[unstuck a]")
		for i := range stuckAfter {
			if waited, full := calls[i+1].Sub(calls[i]), time.Second<<i; waited > full || waited < full*3/4 {
				t.Errorf("the wait after failure %d was %v", i+1, waited)
			}
		}
	})
}

func TestFailingKeyHoldsTheWatermarkOnlyUntilTheBrokerHasItListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error)
		p, j, part := start(t, nil, func(context.Context, event.Key) error { return <-results })
		j.unwritten.Store(true)
		p.Add(a, Fresh, upsert(1))
		results <- errors.New("down")
		expectUnfinished(t, part, 1)
		results <- &PermanentError{errors.New("refused")}
		expectUnfinished(t, part, 1)
		j.unwritten.Store(false)
		expectUnfinished(t, part, 0)

		// A success that did not see this one would take the key off the list.
		p.Add(a, Fresh, tombstone(2))
		expectUnfinished(t, part, 2)
		results <- errors.New("down")
		expectUnfinished(t, part, 0)
	})
}

func TestTombstoneIsKeptWhileItsKeyAsksToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error)
		p, j, part := start(t, nil, func(context.Context, event.Key) error { return <-results })
		p.Add(a, Fresh, upsert(1))
		results <- &Requeue{time.Minute}
		expectUnfinished(t, part, 0)
		p.Add(a, Fresh, tombstone(2))
		results <- &Requeue{time.Minute}
		expectUnfinished(t, part, 2)

		results <- &PermanentError{errors.New("refused")}
		expectUnfinished(t, part, 0)
		results <- &Requeue{time.Minute}
		j.expect(t, "[stuck a]", "[wake a]", "[unstuck a]")
	})
}

func TestHandoverCutsOffAReconcileAfterItsGraceAndLeavesItUnfinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, part := start(t, nil, func(ctx context.Context, _ event.Key) error { <-ctx.Done(); return ctx.Err() })
		p.Add(a, Fresh, upsert(1))
		synctest.Wait()
		began := time.Now()
		if part.Close(); time.Since(began) != handoverGrace {
			t.Errorf("the handover took %v", time.Since(began))
		}
		expectUnfinished(t, part, 1)
		j.expect(t)
	})
}

func batched(context.Context, event.Key) error { return ErrBatched }

func TestSharedBatchWaitsLongerOnAReplicaWithHalfOfTheKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, part := start(t, &spec.Batch{Wait: 10 * time.Second, Shared: true, Finish: func(context.Context, []event.Key) error { return nil }}, batched)
		p.Add(a, Fresh, upsert(1))
		time.Sleep(19 * time.Second)
		expectUnfinished(t, part, 1)
		time.Sleep(time.Second)
		expectUnfinished(t, part, 0)

		p.Add(a, Fresh, upsert(2))
		time.Sleep(time.Second)
		p.Open(t.Context(), 1, j) // That shortens a wait which has begun.
		time.Sleep(9 * time.Second)
		expectUnfinished(t, part, 0)
	})
}

func TestBatchFailureThatIsJoinedToKeyErrorsFailsEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error)
		p, _, part := start(t, &spec.Batch{Wait: time.Minute, Finish: func(context.Context, []event.Key) error { return <-results }}, batched)
		p.Add(c, Fresh, upsert(1))
		p.Add(a, Fresh, upsert(2))
		ofA := KeyErrors{a: errors.New("unwritable")}
		results <- errors.Join(ofA, errors.New("the remote is down"))
		expectUnfinished(t, part, 1)
		results <- fmt.Errorf("write: %w", ofA)
		expectUnfinished(t, part, 2)
		results <- nil
		expectUnfinished(t, part, 0)
	})
}

func TestWatermarkPassesAMessageOnlyAfterASuccessThatSawIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu           sync.Mutex
			random       = rand.New(rand.NewPCG(1, 2))
			added, saved = map[event.Key]uint64{}, map[event.Key]uint64{}
			running      = map[event.Key]bool{}
			messages     []event.Key
		)
		p, j, first := start(t, nil, func(_ context.Context, key event.Key) error {
			mu.Lock()
			if running[key] {
				t.Errorf("%s runs twice at once", key)
			}
			running[key] = true
			seen, length, fails := added[key], random.IntN(100), random.IntN(3) == 0
			mu.Unlock()
			time.Sleep(time.Duration(length) * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			if running[key] = false; fails {
				return errors.New("unlucky")
			}
			saved[key] = seen
			return nil
		})
		j.unwritten.Store(true)
		second := p.Open(t.Context(), 1, j)
		check := func() {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			var oldest uint64
			for i, key := range messages {
				if seq := uint64(i + 1); saved[key] < seq {
					oldest = earlier(oldest, seq)
				}
			}
			if got := earlier(first.Unfinished(), second.Unfinished()); got != oldest {
				t.Fatalf("message %d is said to be the oldest unfinished, and %d is", got, oldest)
			}
		}
		for seq := uint64(1); seq <= 500; seq++ {
			mu.Lock()
			key, lane := event.Key{Name: fmt.Sprint(random.IntN(10))}, Lane(random.IntN(int(Retry)))
			added[key], messages = seq, append(messages, key)
			mu.Unlock()
			p.Add(key, lane, upsert(seq))
			time.Sleep(10 * time.Millisecond)
			check()
		}
		time.Sleep(time.Hour)
		if check(); fmt.Sprint(saved) != fmt.Sprint(added) {
			t.Errorf("%v of %v is saved", saved, added)
		}
	})
}
