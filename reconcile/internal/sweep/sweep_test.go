package sweep_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/sweep"
)

// replica has a target of one-letter keys. Capitals have an object, digits a tombstone, and the rest nothing.
type replica struct {
	mu      sync.Mutex
	target  string
	doubt   error
	held    map[string]bool
	resyncs int
}

func (r *replica) AwaitListed(context.Context) bool { return true }
func (r *replica) Unexplained(key event.Key) bool   { return key.Name < "A" || key.Name > "Z" }
func (r *replica) Hold(key event.Key)               { r.held[key.Name] = false }
func (r *replica) ClearHold(key event.Key)          { delete(r.held, key.Name) }

func (r *replica) Delete(key event.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = strings.ReplaceAll(r.target, key.Name, "")
}

func (r *replica) Resync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncs++
}

func (r *replica) Census(context.Context) (func(event.Key) sweep.Verdict, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return func(key event.Key) sweep.Verdict {
		return map[bool]sweep.Verdict{key.Name < "A": sweep.Deleted, key.Name > "Z": sweep.Orphan}[true]
	}, r.doubt
}

func (r *replica) Held() (entries []protocol.Entry) {
	for name, released := range r.held {
		entries = append(entries, protocol.Entry{Record: protocol.Record{Key: event.Key{Name: name}, Released: released}})
	}
	return entries
}

func newSweeper(r *replica) sweep.Sweeper {
	r.held = map[string]bool{}
	return sweep.Sweeper{
		Failure: &notify.Value[error]{},
		Sweep: spec.Sweep{Period: time.Hour, List: func(context.Context) (keys []event.Key, _ error) {
			for name := range strings.SplitSeq(r.target, "") {
				keys = append(keys, event.Key{Name: name})
			}
			return keys, nil
		}},
		Replica: r, Guard: sweep.Guard{Holds: r, Keeps: func(event.Key) bool { return true }, Log: zap.NewNop()},
		Due: notify.NewBell(), Log: zap.NewNop(), Metrics: metrics.New(prometheus.NewRegistry(), "test", 1, nil),
	}
}

func TestOnlyWhatTheOperatorSawIsReleased(t *testing.T) {
	r := &replica{target: "ABabc12345"}
	s := newSweeper(r)
	expect := func(target, held string) {
		t.Helper()
		err := s.Once(t.Context())
		if got := strings.Join(slices.Sorted(maps.Keys(r.held)), ""); err != nil || r.target != target || got != held {
			t.Fatalf("the target is %q with %q held, and %v; want %q with %q", r.target, got, err, target, held)
		}
	}
	expect("AB", "")
	r.target = "ABabcde1"
	expect("ABabcde", "abcde")
	r.target += "CDEFGHIJKLMNOPQRSTUVWXYZ" // They now look plausible.
	expect(r.target, "abcde")
	r.target = "ABabcdwxyz"
	for name := range r.held {
		r.held[name] = true
	}
	expect("ABwxyz", "abcdwxyz")
	expect("ABwxyz", "wxyz")
	s.Guard.AllowMassDelete = true
	expect("AB", "")
}

func TestSweepThatCannotJudgeDeletesNothingAndIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &replica{target: "Aa1", doubt: errors.New("the watcher is stale")}
		s := newSweeper(r)
		go s.Run(t.Context())
		expect := func(after time.Duration, target string, resyncs int) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.target != target || r.resyncs != resyncs {
				t.Fatalf("the target is %q after %d sweeps, want %q after %d", r.target, r.resyncs, target, resyncs)
			}
		}
		for range 3 {
			s.Due.Ring()
			expect(100*time.Millisecond, "Aa1", 0)
		}
		expect(200*time.Millisecond, "Aa1", 1)
		r.mu.Lock()
		r.doubt = nil
		r.mu.Unlock()
		expect(time.Second, "A", 2)
		expect(59*time.Minute, "A", 2)
		expect(2*time.Minute, "A", 3)
	})
}
