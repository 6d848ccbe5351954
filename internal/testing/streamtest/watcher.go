// Package streamtest gives tests real brokers, and plays the watcher on them.
package streamtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/gate"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// ClusterID is the identity of the cluster that a [Watcher] describes.
const ClusterID = "00000000-0000-0000-0000-000000000000"

// patience bounds a wait that only a bug makes long.
const patience = time.Minute

// Connect returns a connection that closes when the test ends.
func Connect(t testing.TB, broker stream.Options, service string) *stream.Conn {
	t.Helper()
	conn, err := stream.Connect(broker, service, zap.NewNop(), health.NewBoard(zap.NewNop()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Eventually calls try until it returns nil, and fails the test if that takes a minute.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Watcher publishes what a test tells it to, through the real watcher's writer.
type Watcher struct {
	Conn   *stream.Conn
	Layout stream.Layout
	Writer *stream.Writer
	// Silence returns once the heartbeats have ended.
	Silence func()
	// CloseGate ends the answers to services, which may read everything until then.
	CloseGate func()

	t         testing.TB
	mu        sync.Mutex
	announcer *protocol.Announcer
	resources map[event.Resource]event.ResourceStatus
	// hashes holds what the stream should say, by subject, and sums adds them up.
	hashes map[string]uint32
	sums   protocol.Checksums
}

// NewWatcher creates the streams if need be, claims them, and beats until the test ends.
func NewWatcher(t testing.TB, broker stream.Options, settings stream.Settings) *Watcher {
	t.Helper()
	return NewWatcherOf(t, ClusterID, broker, settings)
}

// NewWatcherOf is NewWatcher for services that have a real cluster.
func NewWatcherOf(t testing.TB, cluster string, broker stream.Options, settings stream.Settings) *Watcher {
	t.Helper()
	ctx := t.Context()
	w := &Watcher{t: t, Conn: Connect(t, broker, string(stream.WatcherGroup)), resources: map[event.Resource]event.ResourceStatus{}}
	stopRelaying, err := w.Conn.Relay(">", func(service, api string, body []byte) ([]byte, error) {
		return gate.Grants{service: {event.AllResources}}.Check(service, api, body)
	})
	if err != nil {
		t.Fatal(err)
	}
	w.CloseGate = stopRelaying
	t.Cleanup(w.CloseGate)
	Eventually(t, func() error { return w.Conn.EnsureRecordStream(ctx, settings) })
	Eventually(t, func() error { return w.Conn.EnsureEventStream(ctx, settings, cluster) })
	Eventually(t, func() (err error) {
		if w.Layout, err = w.Conn.Layout(ctx); err == nil {
			w.Writer, err = w.Conn.Claim(ctx, w.Layout, func() error { return nil })
		}
		return err
	})
	w.hashes, w.sums = map[string]uint32{}, protocol.Checksums{}
	Eventually(t, func() error {
		_, err := w.Conn.Load(ctx, stream.ToolFeed(event.Stream, event.AllResources.Filter(event.AllPartitions)), w.expect)
		return err
	})
	asked := notify.NewBell()
	stopListening, err := protocol.OnCheckRequest(w.Conn, func([]event.Resource) { asked.Ring() })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stopListening)
	w.announcer = protocol.NewAnnouncer(w.Conn, w.Writer)
	ctx, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-time.After(event.HeartbeatInterval):
			case <-asked:
			case <-ctx.Done():
				return
			}
			_ = w.announce(t.Context()) // Tests break the broker on purpose.
		}
	})
	w.Silence = func() {
		stop()
		beating.Wait()
	}
	t.Cleanup(w.Silence)
	return w
}

// Message encodes an event for the watcher's stream. It gives a body that has no metadata the key's.
func (w *Watcher) Message(e event.Event) stream.Message {
	w.t.Helper()
	if e.Observed = time.Now(); !bytes.Contains(e.Object, []byte(`"metadata"`)) {
		members := map[string]json.RawMessage{}
		_ = json.Unmarshal(e.Object, &members) // An event may have no body.
		members["metadata"], _ = json.Marshal(map[string]string{"namespace": e.Key.Namespace, "name": e.Key.Name})
		e.Object, _ = json.Marshal(members)
	}
	header, body, err := e.Encode(w.Writer.MaxBody())
	if err != nil {
		w.t.Fatal(err)
	}
	header[protocol.HeaderDigest] = []string{fmt.Sprintf("%08x", crc32.ChecksumIEEE(e.Object))}
	return stream.Message{Subject: e.Key.Subject(w.Layout.Partitions), Header: header, Data: body}
}

// Publish stores the events in order.
func (w *Watcher) Publish(events ...event.Event) {
	w.t.Helper()
	for _, e := range events {
		w.Store(w.Message(e))
	}
}

// Store publishes messages of distinct subjects, in as few batches as it can.
func (w *Watcher) Store(msgs ...stream.Message) {
	w.t.Helper()
	for batch := range slices.Chunk(msgs, stream.MaxBatch) {
		w.storeBatch(batch)
	}
}

func (w *Watcher) storeBatch(batch []stream.Message) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	Eventually(w.t, func() error { return w.Writer.Publish(w.t.Context(), batch) })
	for _, msg := range batch {
		w.expect(msg)
	}
}

func (w *Watcher) expect(msg stream.Message) {
	if e, err := msg.Event(); err == nil {
		hash := protocol.Hash(msg)
		w.sums.Add(e.Key.Resource, e.Key.Partition(w.Layout.Partitions), w.Layout.Partitions, hash-w.hashes[msg.Subject])
		w.hashes[msg.Subject] = hash
	}
}

// Sync announces the resources as watched in full.
func (w *Watcher) Sync(resources ...event.Resource) {
	w.t.Helper()
	w.Announce(event.ResourceStatus{Synced: true}, resources...)
}

// Announce gives the resources a status.
func (w *Watcher) Announce(status event.ResourceStatus, resources ...event.Resource) {
	w.t.Helper()
	w.mu.Lock()
	for _, resource := range resources {
		w.resources[resource] = status
	}
	w.mu.Unlock()
	Eventually(w.t, func() error { return w.announce(w.t.Context()) })
}

func (w *Watcher) announce(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	layout, _ := w.Conn.Layout(ctx) // Announcing reads it too.
	statement := protocol.Statement{Sequence: max(layout.LastSeq, w.Writer.LastSeq()), Checksums: protocol.Checksums{}}
	for resource, status := range w.resources {
		if status.Synced {
			statement.Checksums[resource] = append([]uint32{}, w.sums[resource]...)
		}
	}
	return w.announcer.Announce(ctx, event.Catalog{Resources: maps.Clone(w.resources)}, statement)
}
