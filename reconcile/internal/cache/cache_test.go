package cache_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

const things event.Resource = "things"

func key(name string) event.Key { return event.Key{Resource: things, Name: name} }

// world is a stream of one partition, the watcher that wrote it, and a replica's caches.
type world struct {
	t        *testing.T
	messages []stream.Message
	hashes   map[string]uint32
	seq      uint64
	scope    event.Scope

	service   *spec.Service
	partition *cache.Partition
	views     *cache.Views
	queued    []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, hashes: map[string]uint32{}}
	view := &spec.View{Resource: things, Describe: func([]byte) (spec.Description, error) { return spec.Description{}, nil }}
	w.service = &spec.Service{Watched: []event.Resource{things}, Views: []*spec.View{view}}
	config := cache.Config{Partitions: 1, Queue: w, Caller: worker.Caller{Log: zap.NewNop(), Metrics: metrics.New(prometheus.NewRegistry(), "test", 1, nil)}}
	w.partition, w.views = config.NewPartition(0, w.service), config.NewViews(w.service, func(event.Key) {})
	return w
}

func (w *world) Add(key event.Key, _ worker.Lane, _ worker.Trigger) {
	w.queued = append(w.queued, key.Name)
}
func (w *world) Expect(event.Key, worker.Trigger) {}

func (w *world) publish(change event.Change, name string, version int) stream.Message {
	header, body, _ := event.Event{Change: change, UID: "uid", Object: fmt.Appendf(nil, `{"metadata":{"name":%q},"v":%d}`, name, version)}.Encode(1000)
	header[protocol.HeaderDigest] = []string{fmt.Sprint(version)}
	w.seq++
	msg := stream.Message{Subject: key(name).Subject(1), Header: header, Data: body, Seq: w.seq}
	w.messages, w.hashes[msg.Subject] = append(w.messages, msg), protocol.Hash(msg)
	return msg
}

func (w *world) deliver(msg stream.Message) {
	w.partition.Receive(msg)
	w.views.Receive(msg)
}

func (w *world) load(resume uint64) {
	forPartition, forViews := w.partition.NewLoad(resume, map[event.Key]bool{key("listed"): true}), w.views.NewLoad()
	var position uint64
	for _, msg := range w.messages {
		forPartition.Add(msg)
		forViews.Add(msg)
		position = msg.Seq
	}
	w.partition.Install(forPartition, position, resume, func() {})
	w.views.Install(forViews, position)
}

func (w *world) status() protocol.Status {
	sums := protocol.Checksums{things: nil}
	for _, hash := range w.hashes {
		sums.Add(things, 0, 1, hash)
	}
	return protocol.Status{
		Revision: 1, Statement: protocol.Statement{Sequence: w.seq, Checksums: sums},
		Catalog: event.Catalog{Resources: map[event.Resource]event.ResourceStatus{things: {Synced: true, Scope: w.scope}}},
	}
}

func (w *world) verify(status protocol.Status) cache.Finding {
	w.views.Verify(status, true)
	return w.partition.Verify(status, true)
}

func describe(object cache.Object) string {
	_, version, _ := strings.Cut(strings.TrimSuffix(string(object.JSON), "}"), `"v":`)
	return []string{"unknown", "present", "absent"}[object.State] + version
}

// expect checks what a source and a view say of an object.
func (w *world) expect(name, inSource, inView string) {
	w.t.Helper()
	watched, _ := w.partition.Get(key(name), w.status().Catalog)
	if a, b := describe(watched), describe(w.views.Get(w.service.Views[0], w.status(), key(name))); a != inSource || b != inView {
		w.t.Fatalf("%s is %s and %s, want %s and %s", name, a, b, inSource, inView)
	}
}

func TestLoadIsWithheldUntilAStatementMatchesIt(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Upsert, "a", 1)
	early := w.status()
	w.publish(event.Delete, "b", 1)
	w.load(1)
	w.deliver(w.publish(event.Upsert, "c", 1))
	matching := w.status()
	w.deliver(w.publish(event.Upsert, "c", 2))
	if !w.verify(early).Early || w.partition.Ready(key("a")) || !w.partition.Ready(key("c")) {
		t.Error("a statement from before the load counted")
	}
	w.expect("a", "unknown", "unknown")
	w.expect("b", "unknown", "unknown")
	w.expect("c", "present2", "present2")

	w.verify(matching)
	w.expect("a", "present1", "present1")
	w.expect("b", "absent1", "absent")
}

func TestReloadOfAnOlderStoreChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Upsert, "a", 1)
	w.publish(event.Delete, "b", 1)
	old := slices.Clone(w.messages)
	for _, name := range []string{"a", "b", "c"} {
		w.publish(event.Upsert, name, 2)
	}
	w.load(1)
	w.verify(w.status())
	w.messages, w.queued = old, nil
	w.load(1)
	w.verify(w.status())
	if finding := w.verify(w.status()); !slices.Equal(finding.Mismatched, []event.Resource{things}) || len(w.queued) > 0 {
		t.Errorf("found %+v, and queued %q", finding, w.queued)
	}
	for _, name := range []string{"a", "b", "c"} {
		w.expect(name, "present2", "present2")
	}
	w.expect("d", "unknown", "unknown")
}

func TestTombstoneOutsideTheScopeProvesOnlyThatItsLifeHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.scope.LabelSelector = "team=a"
		w.publish(event.Delete, "loaded", 1)
		w.load(1)
		w.verify(w.status())
		w.deliver(w.publish(event.Delete, "seen", 1))
		w.expect("loaded", "unknown1", "unknown")
		w.expect("seen", "absent1", "unknown")
		time.Sleep(2 * event.StaleAfter)
		w.expect("seen", "unknown1", "unknown")
		if object, _ := w.partition.Get(key("loaded"), w.status().Catalog); !object.Deleted || object.UID != "uid" {
			t.Errorf("the tombstone is %+v", object)
		}
	})
}

func TestLoadKeepsNoFinishedTombstoneAndFewBodies(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Delete, "finished", 1)
	const count = 10_000
	for i := range count {
		w.publish(event.Delete, fmt.Sprint(i), 1)
	}
	w.load(2)
	w.verify(w.status())
	_, kept := w.partition.Get(key("finished"), w.status().Catalog)
	if last, _ := w.partition.Get(key(fmt.Sprint(count-1)), w.status().Catalog); kept || last.JSON != nil || !last.BodyOnStream || len(w.queued) != count {
		t.Errorf("kept %v and %+v, and queued %d", kept, last, len(w.queued))
	}
}

func TestLoadKeepsTheTombstoneOfAListedKey(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Delete, "listed", 1)
	w.load(2)
	w.verify(w.status())
	w.expect("listed", "absent1", "absent")
}

func TestReloadQueuesAgainOnlyWhatIsBeyondTheCursor(t *testing.T) {
	w := newWorld(t)
	old := w.publish(event.Upsert, "b", 1)
	w.publish(event.Upsert, "a", 1)
	w.publish(event.Upsert, "b", 2)
	w.load(4)
	w.verify(w.status())
	w.queued = nil
	w.load(3)
	if w.partition.Receive(old); !slices.Equal(w.queued, []string{"b"}) {
		t.Errorf("queued %q", w.queued)
	}
	w.expect("b", "present2", "present2")
}

func TestEvenAnUnchangedReloadNeedsANewStatement(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Upsert, "a", 1)
	w.load(1)
	w.verify(w.status())
	w.load(1)
	w.partition.DeclareAbsent(key("b"), w.status().Catalog)
	w.expect("a", "present1", "present1")
	w.expect("b", "unknown", "unknown")
}

func TestOnlyTombstonesWaitForAResourceThatCannotBeListed(t *testing.T) {
	w := newWorld(t)
	w.load(1)
	w.deliver(w.publish(event.Delete, "back", 1))
	w.publish(event.Upsert, "back", 2)
	w.publish(event.Delete, "gone", 1)
	w.load(1)
	failing := w.status()
	failing.Statement.Checksums, failing.Catalog.Resources[things] = protocol.Checksums{}, event.ResourceStatus{Problem: "forbidden"}
	if w.verify(failing); !w.partition.Ready(key("back")) || w.partition.Ready(key("gone")) {
		t.Error("the wrong key waits")
	}
	w.expect("back", "unknown", "unknown")
}

func TestViewThatCanBeNeitherListedNorProvenVouchesForNothing(t *testing.T) {
	w := newWorld(t)
	w.publish(event.Upsert, "a", 1)
	w.load(1)
	w.verify(w.status())
	// Another replica acts on version 2 while this one is away.
	w.publish(event.Upsert, "a", 2)
	purged := w.publish(event.Upsert, "b", 1)
	w.messages = w.messages[:2]
	w.load(1)
	failing := w.status()
	failing.Catalog.Resources[things] = event.ResourceStatus{Problem: "too many requests"}
	w.verify(failing)
	if err := w.views.AwaitProven(t.Context()); err != nil || describe(w.views.List(w.service.Views[0])[0]) != "unknown1" {
		t.Fatalf("a new owner would list %v (%v)", w.views.List(w.service.Views[0]), err)
	}
	w.expect("a", "present1", "unknown1")
	w.deliver(purged)
	w.verify(w.status())
	w.expect("a", "present2", "present2")
}

func TestFilteredChangeIsCachedAndNotQueued(t *testing.T) {
	w := newWorld(t)
	w.service.Filters = map[event.Resource]func(_, _ []byte) bool{things: func(_, after []byte) bool { return strings.Contains(string(after), "9") }}
	w.load(1)
	for version, want := range []int{1, 1, 1} {
		w.deliver(w.publish(event.Upsert, "a", version))
		if w.expect("a", fmt.Sprint("present", version), fmt.Sprint("present", version)); len(w.queued) != want {
			t.Fatalf("queued %q", w.queued)
		}
	}
	w.deliver(w.publish(event.Upsert, "a", 9))
	w.deliver(w.publish(event.Delete, "a", 1))
	if len(w.queued) != 3 {
		t.Errorf("queued %q", w.queued)
	}
}

func TestWhateverIsLostNothingWrongIsShownAndMendingShowsAll(t *testing.T) {
	for seed := range uint64(300) {
		w, random, live := newWorld(t), rand.New(rand.NewPCG(seed, 0)), map[string]int{}
		change := func(version int) stream.Message {
			name := fmt.Sprint(random.IntN(8))
			if live[name] = version; random.IntN(3) == 0 {
				delete(live, name)
				return w.publish(event.Delete, name, version)
			}
			return w.publish(event.Upsert, name, version)
		}
		check := func(mayBeUnknown bool) {
			for i := range 8 {
				name, want := fmt.Sprint(i), "absent"
				if version, exists := live[name]; exists {
					want = fmt.Sprint("present", version)
				}
				if got := describe(w.views.Get(w.service.Views[0], w.status(), key(name))); got != want && (got != "unknown" || !mayBeUnknown) {
					t.Fatalf("seed %d: %s is %s, want %s", seed, name, got, want)
				}
			}
		}
		for version := range 30 {
			change(version)
		}
		switch victim := random.IntN(30); random.IntN(3) {
		case 0:
			w.messages = w.messages[:victim]
		case 1:
			w.messages = slices.DeleteFunc(w.messages, func(stream.Message) bool { return random.IntN(4) == 0 })
		default:
			w.messages[victim].Data = []byte("null")
		}
		w.load(1)
		for version := 30; version < 35; version++ {
			stated := w.status()
			w.deliver(change(version))
			w.verify(stated)
			check(true)
		}
		for i := range 8 {
			if name := fmt.Sprint(i); slices.Contains(slices.Collect(maps.Keys(live)), name) {
				w.deliver(w.publish(event.Upsert, name, live[name]))
			} else {
				w.deliver(w.publish(event.Delete, name, 0))
			}
		}
		w.verify(w.status())
		check(false)
	}
}
