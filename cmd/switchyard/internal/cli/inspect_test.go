package cli_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

var errTarget = errors.New("the target said no")

func TestStatusCountsReplicasPartitionsBacklogAndStuckKeys(t *testing.T) {
	r := newRig(t, 1, 4)
	r.lead()
	first, second := r.start(), r.start()
	r.put("a", 1)
	r.await("status", "Watcher: fresh", "2 of 2 resources synced", "alpha running 2 4/4 0 0")
	r.await("status --check -o json", `"healthy": true`, `"problems": []`)

	r.target.fail("a", reconcile.Permanent(errTarget))
	r.put("a", 2)
	r.await("status", "alpha running 2 4/4 0 1")
	expectRefusal(t, r.try("status", "--check"), 1, "alpha has stuck keys")

	first.stop()
	second.stop()
	r.put("b", 1)
	r.watcher.Announce(event.ResourceStatus{Problem: "forbidden"}, links)
	expect(t, r.do("status", "ALPHA"), "alpha stopped 0 0/4 1 1", "alpha has no replica", "links.example.com is not synced: forbidden")
	expectRefusal(t, r.try("status", "alhpa"), 2, `no service "alhpa"`, "knows alpha")

	// Removing its cursors retires a service.
	js, err := jetstream.New(r.broker.Raw(access.Operator))
	must(t, err)
	for partition := range 4 {
		must(t, js.DeleteConsumer(t.Context(), event.Stream, stream.Group(alpha).Cursor(partition)))
	}
	must(t, equal("services", len(decoded[fleet.Status](r, "status").Services), 0))
}

func TestStatusDoesNotCountAReplicaThatFellSilent(t *testing.T) {
	r := newRig(t, 1, 4)
	replica := r.start(shortLease)
	r.await("status", "alpha running 1 4/4")
	replica.link.Stall()
	r.await("status", "alpha stopped 0 0/4")
}

func TestDryRunIsKeptApart(t *testing.T) {
	r := newRig(t, 1, 4)
	r.lead()
	r.target.fail("a", reconcile.Permanent(errTarget))
	r.put("a", 1)
	replica := r.start(dryRun)
	r.await("status", "alpha_dry-run running 1 4/4 0 1")
	r.do("status", "--check")
	expect(t, r.do("stuck"), "Nothing is stuck")
	expect(t, r.do("stuck", "alpha_dry-run"), errTarget.Error())
	expect(t, r.do("explain", "th/a"), "No service uses it")
	r.await("explain th/a --service alpha_dry-run -o json", `"state": "stuck"`, `"live": true`)
	replica.stop()
	must(t, equal("services", len(decoded[fleet.Status](r, "status").Services), 0))
}

func TestExplainTellsAFailingKeyFromItsNeighbour(t *testing.T) {
	for name, nodes := range map[string]int{"one broker": 1, "three brokers": 3} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nodes, 1)
			r.put("early", 1)
			replica := r.start()
			r.await("status", "alpha running 1 1/1 0 0")
			r.target.fail("bad", errTarget)
			r.put("bad", 1)
			r.put("good", 7)
			r.await("explain th/bad", "failing 1 in", errTarget.Error())
			r.await("explain th/good", "State: published", "resourceVersion 7", "synced 0")
			bad, owner := r.progress("th/bad"), decoded[fleet.Status](r, "status").Services[0].Owners[0]
			if bad.Owner != owner || !bad.Live || time.Until(bad.NextRetry) < time.Minute {
				t.Errorf("got %+v, want a distant retry by %s", bad, owner)
			}
			expect(t, r.do("stuck"), "Nothing is stuck")

			// The cursor waits before the two, so the next owner will reconcile both.
			r.await("status", "alpha running 1 1/1 2 0")
			replica.stop()
			r.put("late", 1)
			for name, want := range map[string]protocol.Phase{"early": fleet.Acknowledged, "bad": protocol.Waiting, "good": protocol.Waiting, "late": protocol.Waiting} {
				must(t, equal(name, r.progress("th/"+name).Phase, want))
			}
			expect(t, r.do("explain", "th/late"), "alpha is stopped, so this is from the broker's records")
		})
	}
}

func TestExplainShowsWorkUnderWay(t *testing.T) {
	r := newRig(t, 1, 4)
	release := make(chan struct{})
	r.target.before = func(event.Key) {
		select {
		case <-release:
		case <-t.Context().Done():
		}
	}
	r.target.fail("a", reconcile.After(time.Hour))
	r.put("a", 1)
	r.start()
	r.await("explain th/a -o json", `"state": "running", "since"`)
	close(release)
	r.await("explain th/a", "in progress 0 in")
}

func TestExplainFallsBackWhenTheOwnerDoesNotAnswer(t *testing.T) {
	r := newRig(t, 1, 4)
	r.target.fail("a", errTarget)
	r.put("a", 1)
	replica := r.start(fastRetries)
	r.await("stuck", "default/a")
	replica.link.Stall()
	got := r.progress("th/a")
	if got.Live || got.Phase != protocol.Listed || got.Attempts < 5 || got.Error != errTarget.Error() {
		t.Errorf("got %+v, want the stuck record", got)
	}
}

func TestExplainAndRetryFollowAViewToItsKey(t *testing.T) {
	r := newRig(t, 1, 4)
	r.target.fail("www", errTarget)
	first, second := r.start(), r.start()
	r.awaitGauge(first, "switchyard_partitions_owned", 2)
	r.awaitGauge(second, "switchyard_partitions_owned", 2)
	r.publish(event.Upsert, event.Key{Resource: links, Namespace: "default", Name: "l"}, thing{Host: "www"})
	r.await("explain link/l", "alpha hosts.example.com/www", "failing 1")
	expect(t, r.do("explain", "hosts.example.com/www"), "State: work key", "failing 1")

	r.target.fail("www", nil)
	expect(t, r.do("retry", alpha, "link/l"), "retry hosts.example.com/www")
	r.await("explain link/l", "synced 0")

	first.stop()
	second.stop()
	expect(t, r.do("explain", "link/l"), "alpha: it reads the object through a view", "are unknown")
}

func TestExplainNamesWhyAnObjectIsFiltered(t *testing.T) {
	r := newRig(t, 1, 4)
	r.put("there", 1)
	r.publish(event.Delete, key("gone"), thing{})
	r.publish(event.OutOfScope, key("opaque"), thing{Type: "Opaque"})
	r.publish(event.OutOfScope, key("tls"), thing{Type: "tls"})
	huge := r.watcher.Message(event.Event{Key: key("huge"), Change: event.OutOfScope, Object: []byte("{}")})
	huge.Header.Set(event.HeaderTooLarge, "true")
	r.watcher.Store(huge)

	both := event.Scope{LabelSelector: "a=b", FieldSelector: "type=tls"}
	for _, c := range []struct {
		scope           event.Scope
		problem, object string
		want            string
	}{
		{object: "th/there", want: "published"},
		{object: "th/gone", want: "deleted"},
		{object: "th/never", want: "absent"},
		{object: "pod/a", want: "filtered (not watched)"},
		{object: "th/huge", scope: both, want: "filtered (too large)"},
		{object: "th/there", problem: "forbidden", want: "filtered (not synced): things.example.com is not synced: forbidden"},
		{object: "th/never", scope: event.Scope{Namespaces: []string{"shop"}}, want: "filtered (namespace)"},
		{object: "th/tls", scope: event.Scope{ExcludedNamespaces: []string{"default"}}, want: "filtered (namespace)"},
		{object: "th/never", scope: event.Scope{LabelSelector: "a=b"}, want: "filtered (selector): it does not match the watcher's --selector a=b, or it does not exist"},
		{object: "th/never", scope: event.Scope{FieldSelector: "type=tls"}, want: "filtered (secret type)"},
		{object: "th/opaque", scope: both, want: "filtered (secret type)"},
		{object: "th/tls", scope: both, want: "filtered (selector)"},
	} {
		status := thingStatus
		status.Scope, status.Problem, status.Synced = c.scope, c.problem, c.problem == ""
		r.watcher.Announce(status, things)
		expect(t, r.do("explain", c.object), "State: "+c.want)
	}

	r.start()
	r.await("explain th/tls", "left alone")
	must(t, equal("services of what does not exist", len(decoded[fleet.Explanation](r, "explain", "th/never").Services), 0))
	must(t, r.watcher.Conn.Reincarnate(t.Context()))
	expect(t, r.do("explain", "th/there"), "filtered (not synced): the watcher has not reported yet")
}

func TestHistoryShowsDiffsOfADeletedObject(t *testing.T) {
	r := newRig(t, 1, 4)
	r.publish(event.Upsert, key("a"), thing{Version: 1, Host: "www"})
	r.put("other", 9)
	r.publish(event.Upsert, key("a"), thing{Version: 2, Host: "www"})
	r.publish(event.Delete, key("a"), thing{Version: 2, Host: "www"})

	var got []string
	for _, version := range decoded[fleet.History](r, "history", "thing", "a").Versions {
		got = append(got, string(version.Change)+"\n"+version.Diff)
	}
	must(t, equal("history", strings.Join(got, ""), `upsert
@@ -0,0 +1,5 @@
+host: www
+metadata:
+  name: a
+  namespace: default
+version: 1
upsert
@@ -2,4 +2,4 @@
 metadata:
   name: a
   namespace: default
-version: 1
+version: 2
delete
`))
	expect(t, r.do("history", "th/a"), "-version: 1 +version: 2", "delete, resourceVersion 2")
	expectRefusal(t, r.try("history", "th/never"), 1, "no history of things.example.com/default/never")
}

func TestKeyIsListedThoughTheStreamOfErrorsIsGone(t *testing.T) {
	r := newRig(t, 1, 4)
	r.start()
	js, err := jetstream.New(r.broker.Raw(access.Operator))
	must(t, err)
	must(t, js.DeleteStream(t.Context(), stream.ErrorStream))
	r.target.fail("a", reconcile.Permanent(errTarget))
	r.put("a", 1)
	r.await("status", "alpha running 1 4/4 0 1")
	expect(t, r.do("stuck"), "default/a")
}
