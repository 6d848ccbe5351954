package cli_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

func TestRetryCutsTheBackoffShort(t *testing.T) {
	r := newRig(t, 1, 4)
	for _, name := range []string{"a", "b", "c"} {
		r.target.fail(name, reconcile.Permanent(errTarget))
		r.put(name, 1)
	}
	r.start()
	r.await("status", "alpha running 1 4/4 0 3")
	expect(t, r.do("stuck"), "alpha things.example.com/default/a", "(permanent) "+errTarget.Error())
	r.target.locked(func() { clear(r.target.failing) })

	r.do("retry", alpha, "things.example.com/default/b")
	r.awaitVersions(map[string]int{"b": 1})
	r.await("status", "alpha running 1 4/4 0 2")
	must(t, equal("keys retried", len(decoded[fleet.Outcome](r, "retry", alpha).Keys), 2))
	r.awaitVersions(map[string]int{"a": 1, "b": 1, "c": 1})
	r.await("stuck -o json", "[]")
	expectRefusal(t, r.try("retry", alpha, "pods/a"), 1, "nothing to retry")
}

func TestResyncReconcilesEveryKeyAndSweeps(t *testing.T) {
	r := newRig(t, 1, 1)
	r.put("a", 1)
	replica := r.start(r.sweeping())
	// The takeover's own sweep must be over, or it would do the resync's work.
	streamtest.Eventually(t, func() error {
		return equal("swept", r.gauge(replica, "switchyard_sweep_last_success_timestamp_seconds") > 0, true)
	})
	r.await("explain th/a", "synced 0")
	r.target.locked(func() { clear(r.target.versions) })
	r.do("resync", alpha)
	r.awaitVersions(map[string]int{"a": 1})
	streamtest.Eventually(t, func() error { return equal("sweeps", r.target.sweeps.Load(), 2) })
}

func TestResyncNeedsNoSweep(t *testing.T) {
	r := newRig(t, 1, 1)
	r.put("a", 1)
	r.start()
	r.await("explain th/a", "synced 0")
	r.target.locked(func() { clear(r.target.versions) })
	r.do("resync", alpha)
	r.awaitVersions(map[string]int{"a": 1})
}

func TestReplayReconcilesWhatChangedSince(t *testing.T) {
	r := newRig(t, 1, 1)
	r.put("old", 1)
	since := time.Now().Format(time.RFC3339Nano)
	r.put("new", 1)
	replica := r.start()
	r.awaitCalls("new", 1) // Until it has a cursor it has no backlog either.
	r.await("status", "alpha running 1 1/1 0 0")

	from := decoded[fleet.Outcome](r, "replay", alpha, "--since", since).Sequence
	r.awaitCalls("new", 2)
	r.await("status", "alpha running 1 1/1 0 0")
	r.do("replay", alpha, "--sequence", fmt.Sprint(from))
	r.awaitCalls("new", 3)
	r.await("status", "alpha running 1 1/1 0 0")
	must(t, equal("calls of old", r.target.callsOf("old"), 1))

	replica.stop()
	expect(t, r.do("replay", alpha, "--since", "0001-01-01"), "alpha is stopped")
	expect(t, r.do("status"), "alpha stopped 0 0/1 2 0")
	// A later start must not skip what is still to do.
	r.do("replay", alpha, "--sequence", fmt.Sprint(from))
	expect(t, r.do("status"), "alpha stopped 0 0/1 2 0")
	r.start()
	r.awaitCalls("old", 2)
	r.await("status", "alpha running 1 1/1 0 0")
	r.do("replay", alpha, "--since", "1h")
	r.awaitCalls("old", 3)

	expect(t, r.do("replay", alpha, "--since", "1ns"), "Nothing has changed")
	expectRefusal(t, r.try("replay", alpha, "--sequence", "999"), 2, "the stream ends at")
	expectRefusal(t, r.try("replay", alpha, "--since", "2999-01-01"), 2, "in the future")
}

func TestPauseStopsAllWorkAcrossRestartsAndLosesNone(t *testing.T) {
	r := newRig(t, 1, 4)
	r.target.fail("bad", errTarget)
	r.target.down.Store(true)
	for _, name := range []string{"changed", "deleted", "bad"} {
		r.put(name, 1)
	}
	first, second := r.start(fastRetries, r.sweeping()), r.start(fastRetries, r.sweeping())
	r.awaitVersions(map[string]int{"changed": 1, "deleted": 1})
	r.await("status", "alpha unready 2 4/4 0 1")
	r.awaitProbe(first, "target: down for maintenance")
	r.awaitGauge(first, "switchyard_paused", 0)

	expect(t, r.do("pause", alpha, "--reason", "upgrade"), "its work has ended")
	calls, sweeps := fmt.Sprint(r.target.snapshot()), r.target.sweeps.Load()
	must(t, equal("background tasks", r.target.tasks.Load(), 0))
	r.awaitProbe(first, "")
	r.awaitGauge(first, "switchyard_paused", 1)

	r.put("changed", 2)
	r.publish(event.Delete, key("deleted"), thing{Version: 1})
	r.publish(event.Upsert, event.Key{Resource: links, Namespace: "default", Name: "l"}, thing{Host: "www"})
	expect(t, r.do("retry", alpha), "alpha is paused")
	r.do("resync", alpha)
	r.await("explain link/l", "hosts.example.com/www", "alpha is paused")
	expect(t, r.do("explain", "th/changed"), "waiting", "alpha is paused")
	first.stop()
	second.stop()
	third := r.start(fastRetries, r.sweeping())
	r.awaitProbe(third, "")
	r.await("status", "alpha paused 1 0/4 2 1", "upgrade")
	must(t, equal("a second pause", decoded[fleet.Outcome](r, "pause", alpha).Changed, false))
	must(t, equal("calls", fmt.Sprint(r.target.snapshot()), calls))
	must(t, equal("sweeps", r.target.sweeps.Load(), sweeps))
	must(t, equal("background tasks", r.target.tasks.Load(), 0))

	r.target.fail("bad", nil)
	r.do("resume", alpha)
	r.awaitVersions(map[string]int{"changed": 2, "bad": 1})
	r.await("status", "alpha unready 1 4/4 0 0")
	r.awaitGauge(third, "switchyard_paused", 0)
	r.awaitProbe(third, "target: down for maintenance")
	streamtest.Eventually(t, func() error {
		return equal("host, task and sweep ran", r.target.callsOf("www") > 0 && r.target.tasks.Load() == 1 && r.target.sweeps.Load() > sweeps, true)
	})
	expect(t, r.do("resume", alpha), "was not paused")
	expectRefusal(t, r.try("pause", "watcher"), 2, "not for the watcher")
}

// hang makes reconciles ignore their context. It returns when one has begun.
func (r *rig) hang() (release func()) {
	begun, released := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	release = sync.OnceFunc(func() { close(released) })
	r.target.before = func(event.Key) {
		begin()
		<-released
	}
	r.put("slow", 1)
	r.start()
	r.t.Cleanup(release)
	<-begun
	return release
}

func TestPauseSaysWhenWorkHasNotEnded(t *testing.T) {
	r := newRig(t, 1, 4)
	release := r.hang()
	expectRefusal(t, r.try("pause", alpha, "--timeout", "1s"), 1, "alpha was told to pause, but work may still run on")
	expect(t, r.do("status"), "alpha pausing")
	release()
	r.do("pause", alpha)
	expect(t, r.do("status"), "alpha paused")
}

func TestPauseFencesAReplicaThatCannotHearIt(t *testing.T) {
	r := newRig(t, 1, 4)
	replica := r.start(shortLease)
	r.await("status", "alpha running")
	replica.link.Stall()
	r.put("a", 1)
	expect(t, r.do("pause", alpha), "was silent and has lost its lease")
	replica.link.Resume()
	r.await("status", "alpha paused 1 0/4 1")
	must(t, equal("calls", r.target.callsOf("a"), 0))
}

func TestRunningReplicaKeepsAPauseThatTheBrokerLost(t *testing.T) {
	r := newRig(t, 1, 4)
	r.start(shortLease)
	r.await("status", "alpha running")
	r.do("pause", alpha, "--reason", "upgrade")
	r.broker.Wipe()
	r.newWatcher(4)
	r.await("status", "alpha paused 1 0/4", "upgrade")
}

func TestSweepsHeldDeletesAreShownAndReleased(t *testing.T) {
	r := newRig(t, 1, 4)
	r.lead()
	r.put("live", 1)
	r.target.versions = map[string]int{"a": 1, "b": 1, "c": 1, "d": 1}
	r.start(option{declare: func(runtime *reconcile.Runtime) {
		runtime.Sweep(reconcile.Sweep{Period: time.Hour, List: func(context.Context) (keys []event.Key, _ error) {
			r.target.locked(func() {
				for name := range r.target.versions {
					keys = append(keys, key(name))
				}
			})
			return keys, nil
		}})
	}})
	r.await("deletes", "alpha things.example.com/default/a", "default/b", "default/c", "default/d")
	expect(t, r.do("deletes", "watcher"), "No delete is held")
	expectRefusal(t, r.try("status", "--check"), 1, "alpha holds deletes")
	expectRefusal(t, r.try("deletes", "--yes"), 2, "needs --release")
	r.awaitVersions(map[string]int{"a": 1, "b": 1, "c": 1, "d": 1, "live": 1})

	got := r.try("deletes", "alpha", "--release", "--yes")
	expect(t, got.stdout+got.stderr, "default/d", "Released 4 deletes")
	r.awaitVersions(map[string]int{"live": 1})
	r.do("status", "--check")
}
