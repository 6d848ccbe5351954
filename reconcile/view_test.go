package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

func host(name string) reconcile.Key { return reconcile.Key{Resource: "hosts", Name: name} }

// counter is a service whose keys are no objects: it keeps, for each host, the
// number of links that point at it.
type counter struct {
	*target
	view    atomic.Pointer[reconcile.View[thing]]
	failing atomic.Bool
}

func (c *counter) setup(runtime *reconcile.Runtime) reconcile.Func {
	reconcile.Watch[thing](runtime, things)
	view := reconcile.NewView(runtime, links, func(link *thing) []reconcile.Key {
		if link.Target == "panic" {
			panic("oops")
		}
		return []reconcile.Key{host(link.Target)}
	})
	c.view.Store(view)
	byTarget := view.Index(func(link *thing) []string { return []string{link.Target} })
	runtime.Sweep(reconcile.Sweep{List: func(context.Context) (keys []reconcile.Key, _ error) {
		for name := range c.snapshot() {
			keys = append(keys, host(name))
		}
		return keys, nil
	}})
	return func(_ context.Context, key reconcile.Key) error {
		found, err := byTarget.Find(key.Name)
		if c.failing.Load() {
			return errors.New("down")
		}
		c.locked(func() {
			c.calls[key.Name]++
			if c.versions[key.Name] = len(found); len(found) == 0 {
				delete(c.versions, key.Name)
			}
		})
		return err
	}
}

func (r *rig) link(change event.Change, name, target string) {
	r.t.Helper()
	r.publish(change, reconcile.Key{Resource: links, Namespace: "ns", Name: name}, thing{Target: target})
}

func TestRelatedObjectWakesItsOldAndNewKeysOnAnyReplica(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	for _, p := range []*replica{r.start(c.setup), r.start(c.setup)} {
		p.awaitMetric("switchyard_partitions_owned", partitions/2)
	}
	r.link(event.Upsert, "broken", "panic")
	for round := range 3 {
		want := map[string]int{}
		for i := range 20 {
			target := fmt.Sprint("h", round, "-", i%7)
			r.link(event.Upsert, name(i), target)
			want[target]++
		}
		c.await(want)
	}
	for i := range 20 {
		r.link(event.Delete, name(i), "")
	}
	c.await(map[string]int{})
	streamtest.Eventually(t, func() error { return equal("wake-ups left", len(r.records("wake")), 0) })
}

func TestKeyThatNothingMapsToAnyMoreSurvivesARestart(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	// This scope rules out the sweep, which would otherwise find the key too.
	r.watcher.Announce(event.ResourceStatus{Synced: true, Scope: event.Scope{Namespaces: []string{"ns"}}}, links)
	first := r.start(c.setup, noRetries)
	r.link(event.Upsert, "a", "old")
	c.await(map[string]int{"old": 1})
	c.failing.Store(true)
	r.link(event.Upsert, "a", "new")
	first.settle()
	first.stop()
	c.failing.Store(false)
	r.start(c.setup)
	c.await(map[string]int{"new": 1})
}

func TestSweepFindsAKeyThatWasDroppedDuringDowntime(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	c.versions["old"] = 1
	r.link(event.Upsert, "a", "new")
	r.start(c.setup)
	c.await(map[string]int{"new": 1})
}

func TestWorkWaitsUntilTheViewsAreComplete(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	r.watcher.Announce(event.ResourceStatus{Problem: event.ProblemListing}, links)
	r.link(event.Upsert, "a", "h")
	var listed atomic.Bool
	p := r.start(func(runtime *reconcile.Runtime) reconcile.Func {
		count := c.setup(runtime)
		return func(ctx context.Context, key reconcile.Key) error {
			err := count(ctx, key)
			if seen := c.snapshot()["h"]; seen != 2 && !listed.Load() {
				t.Errorf("a call saw %d of 2 objects", seen)
			}
			return err
		}
	})
	p.awaitProblem("links.example.com is not synced")
	if object, _ := c.view.Load().Get("ns", "b"); object.State != reconcile.Unknown {
		t.Errorf("an object that is not listed yet is %v", object.State)
	}
	r.link(event.Upsert, "b", "h")
	r.watcher.Announce(event.ResourceStatus{Synced: true, Scope: event.Scope{Namespaces: []string{"ns"}}}, links)
	p.settle()
	c.expect(map[string]int{"h": 2})
	listed.Store(true)

	r.link(event.OutOfScope, "a", "h")
	p.settle()
	c.expect(map[string]int{"h": 2})
	for id, want := range map[[2]string]reconcile.State{
		{"ns", "a"}: reconcile.Unknown, {"ns", "b"}: reconcile.Present, {"ns", "c"}: reconcile.Absent, {"unwatched", "c"}: reconcile.Unknown,
	} {
		if object, _ := c.view.Load().Get(id[0], id[1]); object.State != want {
			t.Errorf("%v is %v, want %v", id, object.State, want)
		}
	}
}

func TestWakeReachesTheOwnerOnce(t *testing.T) {
	r, target := newRig(t, 1), newTarget(t)
	replicas := []*replica{r.start(target.setup), r.start(target.setup)}
	for _, p := range replicas {
		p.awaitMetric("switchyard_partitions_owned", partitions/2)
	}
	for i := range 10 {
		if err := replicas[0].runtime.Wake(t.Context(), host(name(i))); err != nil {
			t.Fatal(err)
		}
	}
	streamtest.Eventually(t, func() error { return equal("wake-ups left", len(r.records("wake")), 0) })
	for i := range 10 {
		if calls := target.callsOf(name(i)); calls != 1 {
			t.Errorf("%s was called %d times", name(i), calls)
		}
	}
}

func TestOptionalViewHoldsUpNeitherWorkNorTheSweep(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	var optional atomic.Pointer[reconcile.View[thing]]
	c.versions["old"] = 1
	r.link(event.Upsert, "a", "new")
	r.start(func(runtime *reconcile.Runtime) reconcile.Func {
		optional.Store(reconcile.NewView[thing](runtime, "unwatched.example.com", nil).Optional())
		return c.setup(runtime)
	})
	c.await(map[string]int{"new": 1})
	if object, _ := optional.Load().Get("ns", "a"); object.State != reconcile.Unknown || optional.Load().Complete("ns") {
		t.Errorf("an object that nobody watches is %v, or its view is complete", object.State)
	}
	if !c.view.Load().Complete("ns") {
		t.Error("a synced view is not complete")
	}
	read := false
	if err := optional.Load().Bypass(t.Context(), "ns", func() error { read = true; return nil }); err != nil || !read {
		t.Errorf("bypassing a view that nobody watches gave %v", err)
	}
}

func TestWakeAllReconcilesEveryKey(t *testing.T) {
	r, target := newRig(t, 1), newTarget(t)
	p := r.start(func(runtime *reconcile.Runtime) reconcile.Func {
		reconcile.NewView[thing](runtime, links, nil).WakeAll()
		return target.setup(runtime)
	})
	r.putMany(8, 1)
	p.settle()
	var before []int
	for i := range 8 {
		before = append(before, target.callsOf(name(i)))
	}
	r.link(event.Upsert, "a", "anything")
	for i, calls := range before {
		target.awaitCalls(name(i), calls+1)
	}
}

func TestSharesAndOwnershipFollowThePartitions(t *testing.T) {
	r, target := newRig(t, 1), newTarget(t)
	stays, leaves := r.start(target.setup), r.start(target.setup)
	streamtest.Eventually(t, func() error {
		return errors.Join(equal("first share", stays.runtime.Share(), 0.5), equal("second share", leaves.runtime.Share(), 0.5))
	})
	moving := 0
	for _, owned := stays.runtime.OwnedSince(key(name(moving))); owned; _, owned = stays.runtime.OwnedSince(key(name(moving))) {
		moving++
	}
	left := time.Now()
	leaves.stop()
	streamtest.Eventually(t, func() error { return equal("share", stays.runtime.Share(), 1) })
	if since, owned := stays.runtime.OwnedSince(key(name(moving))); !owned || since.Before(left) {
		t.Errorf("owned is %v since %v, and the other replica left at %v", owned, since, left)
	}
}

func TestBypassReadsOnlyWhatTheViewCannotTakeBack(t *testing.T) {
	r, c := newRig(t, 1), &counter{target: newTarget(t)}
	p := r.start(c.setup)
	p.settle()
	view := c.view.Load()
	bypass := func(during func()) string {
		outcome := "not read"
		err := view.Bypass(t.Context(), "ns", func() error {
			outcome = "read"
			during()
			return nil
		})
		if reconcile.ResultOf(err).Requeue {
			return outcome + ", wait"
		}
		return fmt.Sprint(outcome, ", ", err)
	}
	narrow := func() {
		r.watcher.Announce(event.ResourceStatus{Synced: true, Scope: event.Scope{Namespaces: []string{"other"}}}, links)
		r.watcher.Sync(things)
		streamtest.Eventually(t, func() error { return equal("left out", bypass(func() {}), "read, <nil>") })
	}
	expect := func(what, got, want string) {
		t.Helper()
		if err := equal(what, got, want); err != nil {
			t.Error(err)
		}
	}

	r.watcher.Announce(event.ResourceStatus{Problem: event.ProblemListing}, links)
	p.awaitProblem("is not synced")
	expect("while the watcher lists", bypass(func() {}), "not read, wait")
	narrow()
	expect("when a watcher takes over, and has yet to announce its scope", bypass(r.newWatcher), "read, wait")
	narrow()
	expect("when the scope widens", bypass(func() { r.watcher.Sync(links) }), "read, wait")
}
