package stream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/brokertest"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
)

var settings = stream.Settings{Partitions: 4, History: 10}

func onOneAndThreeNodes(t *testing.T, test func(*testing.T, *brokertest.Broker)) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, "-node"), func(t *testing.T) { test(t, brokertest.Start(t, nodes)) })
	}
}

func batch(w *streamtest.Watcher, prefix string, count, size int) (msgs []stream.Message) {
	for i := range count {
		key := event.Key{Resource: "things", Name: fmt.Sprint(prefix, i)}
		msg := w.Message(event.Event{Key: key, Change: event.Upsert})
		msg.Data = make([]byte, size)
		msgs = append(msgs, msg)
	}
	return msgs
}

func load(t *testing.T, broker *brokertest.Broker) map[string]int {
	t.Helper()
	conn := streamtest.Connect(t, broker.As(brokertest.Service), brokertest.Service)
	feed := stream.Feed{Stream: event.Stream, Consumer: stream.Group(brokertest.Service).Follower(0), Filters: []string{"k8s.>"}}
	sizes := map[string]int{}
	streamtest.Eventually(t, func() error {
		_, err := conn.Load(t.Context(), feed, func(msg stream.Message) { sizes[msg.Subject] = len(msg.Data) })
		return err
	})
	return sizes
}

func TestDeposedWriterStoresNothing(t *testing.T) {
	onOneAndThreeNodes(t, func(t *testing.T, broker *brokertest.Broker) {
		old := streamtest.NewWatcher(t, broker.As("watcher"), settings)
		for round := range 4 {
			if err := old.Writer.Publish(t.Context(), batch(old, fmt.Sprint("a", round, "-"), stream.MaxBatch, 10)); err != nil {
				t.Fatalf("a full batch of the rightful writer: %v", err)
			}
		}
		successor := streamtest.NewWatcher(t, broker.As("watcher"), settings)
		if err := old.Writer.Publish(t.Context(), batch(old, "b", stream.MaxBatch, 10)); err == nil {
			t.Error("the deposed writer's batch was acknowledged")
		}
		if err := old.Writer.Publish(t.Context(), batch(old, "c", 1, 10)); !errors.Is(err, stream.ErrDeposed) {
			t.Errorf("its retry gave %v", err)
		}
		if err := protocol.NewAnnouncer(old.Conn, old.Writer).Announce(t.Context(), event.Catalog{}, protocol.Statement{}); !errors.Is(err, stream.ErrDeposed) {
			t.Errorf("its announcement gave %v", err)
		}
		if err := successor.Writer.Publish(t.Context(), batch(successor, "d", 1, 10)); err != nil {
			t.Error(err)
		}
		if got := len(load(t, broker)); got != 4*stream.MaxBatch+1 {
			t.Errorf("%d objects are stored, want %d", got, 4*stream.MaxBatch+1)
		}
	})
}

func TestWriterOfAWipedStreamStoresNothingInTheNewOne(t *testing.T) {
	broker := brokertest.Start(t, 1)
	old := streamtest.NewWatcher(t, broker.As("watcher"), settings)
	broker.Wipe()
	streamtest.NewWatcher(t, broker.As("watcher"), settings) // Its epoch has the same sequence.
	streamtest.Eventually(t, func() error { _, err := old.Conn.Layout(t.Context()); return err })
	for range 2 {
		if err := old.Writer.Publish(t.Context(), batch(old, "a", 1, 10)); err == nil {
			t.Error("the publish was acknowledged")
		}
	}
	if got := load(t, broker); len(got) > 0 {
		t.Errorf("stored %v", got)
	}
}

func TestWriterCarriesOnAfterLosingABrokerNode(t *testing.T) {
	broker := brokertest.Start(t, 3)
	w := streamtest.NewWatcher(t, broker.As("watcher"), settings)
	for node := range 3 {
		broker.StopNode(node)
		streamtest.Eventually(t, func() error {
			err := w.Writer.Publish(t.Context(), batch(w, fmt.Sprint(node, "-"), 50, 10))
			if stream.IsFinal(err) {
				t.Fatal(err)
			}
			return err
		})
		broker.Restart()
	}
	if got := len(load(t, broker)); got != 150 {
		t.Errorf("%d objects are stored, want 150", got)
	}
}

func TestServerWithoutALeaderIsNotBelieved(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, 3)
	w := streamtest.NewWatcher(t, broker.As("watcher"), settings)
	broker.StopNode(0)
	broker.StopNode(1)
	operator, _ := jetstream.New(broker.Raw(access.Operator))
	streamtest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		events, err := operator.Stream(ctx, event.Stream)
		if err == nil && events.CachedInfo().Cluster.Leader != "" {
			return errors.New("the last server still knows a leader")
		}
		return err
	})
	if layout, err := w.Conn.Layout(t.Context()); !errors.Is(err, stream.ErrUnanswered) {
		t.Errorf("got %+v and %v", layout, err)
	}
}

func TestFeedOfLargeObjectsGrowsItsBatchAgain(t *testing.T) {
	broker := brokertest.Start(t, 1)
	w := streamtest.NewWatcher(t, broker.As("watcher"), settings)
	const count = 400
	w.Store(batch(w, "a", count, 30<<10)...)
	spy := broker.Raw(access.Operator)
	pulls := got(spy.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.EVENTS.>"))(t)
	got(spy.RTT())(t)
	loaded := map[string]bool{}
	got(w.Conn.Load(t.Context(), stream.ToolFeed(event.Stream, "k8s.>"), func(msg stream.Message) { loaded[msg.Subject] = true }))(t)
	got(spy.RTT())(t)
	if requests, _, _ := pulls.Pending(); len(loaded) != count || requests == 0 || requests > count/16 {
		t.Errorf("%d objects came in %d requests", len(loaded), requests)
	}
}

func TestLoadMissesNoLargeObject(t *testing.T) {
	broker := brokertest.Start(t, 1)
	w := streamtest.NewWatcher(t, broker.As("watcher"), settings)
	want := map[string]int{}
	for i, size := range []int{10, 1 << 20, 10, 7 << 20, 10} {
		msgs := batch(w, fmt.Sprint(i, "-"), 5, size)
		for _, msg := range append(msgs, msgs[0]) {
			want[msg.Subject] = size
			if err := w.Writer.Publish(t.Context(), []stream.Message{msg}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := load(t, broker); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("loaded %v, want %v", got, want)
	}
}

func TestSomeoneElsesStreamIsLeftAlone(t *testing.T) {
	broker := brokertest.Start(t, 1)
	js, _ := jetstream.New(broker.Raw(access.Operator))
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: event.Stream}); err != nil {
		t.Fatal(err)
	}
	err := streamtest.Connect(t, broker.As("watcher"), "watcher").EnsureEventStream(t.Context(), settings, "c")
	if err == nil || !strings.Contains(err.Error(), "not made by Switchyard") {
		t.Errorf("got %v", err)
	}
}

func TestPasswordFileMayBeSavedByAnyEditor(t *testing.T) {
	broker := brokertest.Start(t, 1)
	options := broker.As("watcher")
	password, _ := os.ReadFile(options.PasswordFile)
	options.PasswordFile = filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(options.PasswordFile, fmt.Appendf(nil, "\ufeff%s\r\n", password), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := streamtest.Connect(t, options, "watcher").Layout(t.Context()); !errors.Is(err, stream.ErrNoStream) {
		t.Errorf("got %v, want to be logged in to an empty broker", err)
	}
}

func TestBadOptionsAreNamedWithoutTheirSecrets(t *testing.T) {
	const url = "nats://127.0.0.1:1"
	for want, options := range map[string]stream.Options{
		"--nats-url":           {URL: "nats://user:hunter2%zz@127.0.0.1"},
		"entry 2":              {URL: url + ", http://user:hunter2@127.0.0.1"},
		"--nats-user":          {URL: url, User: "a"},
		"--nats-password-file": {URL: url, User: "a", PasswordFile: "missing"},
		"--nats-ca":            {URL: url, CAFile: "bus_test.go"},
		"--nats-key":           {URL: url, CertFile: "bus_test.go"},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

func TestRefusalInTheMiddleOfABatchFailsIt(t *testing.T) {
	onOneAndThreeNodes(t, func(t *testing.T, broker *brokertest.Broker) {
		w := streamtest.NewWatcher(t, broker.As("watcher"), settings)
		js, err := jetstream.New(broker.Raw(access.Operator))
		if err != nil {
			t.Fatal(err)
		}
		stream, err := js.Stream(t.Context(), event.Stream)
		if err != nil {
			t.Fatal(err)
		}
		config := stream.CachedInfo().Config
		config.MaxMsgSize = 2000
		if _, err := js.UpdateStream(t.Context(), config); err != nil {
			t.Fatal(err)
		}
		msgs := batch(w, "a", 5, 10)
		msgs[2].Data = make([]byte, 3000)
		if err := w.Writer.Publish(t.Context(), msgs); err == nil {
			t.Error("the batch was acknowledged")
		}
	})
}
