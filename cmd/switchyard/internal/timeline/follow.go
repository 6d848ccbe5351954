package timeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

// auditPoll is how often to look whether audit events have begun to come.
const auditPoll = 5 * time.Second

// Follow fills the timeline from a time on, which may be zero, until ctx ends or anything goes wrong.
func (t *Timeline) Follow(ctx context.Context, conn *stream.Conn, layout stream.Layout, since time.Time) error {
	tasks, ctx := errgroup.WithContext(ctx)
	events, requests := make(chan struct{}), make(chan struct{})
	tasks.Go(func() error { return t.followRequests(ctx, conn, since, sync.OnceFunc(func() { close(requests) })) })
	tasks.Go(func() error { return t.followEvents(ctx, conn, layout, since, sync.OnceFunc(func() { close(events) })) })
	for _, loaded := range []chan struct{}{events, requests} {
		select {
		case <-loaded:
		case <-ctx.Done():
			return tasks.Wait()
		}
	}
	t.finishLoad()
	return tasks.Wait()
}

func (t *Timeline) followEvents(ctx context.Context, conn *stream.Conn, layout stream.Layout, since time.Time, loaded func()) error {
	feed := stream.ToolFeed(event.Stream, event.AllResources.Filter(event.AllPartitions))
	feed.History, feed.HeadersOnly, feed.Since, feed.Incarnation = true, true, since, layout.Incarnation
	err := conn.Follow(ctx, feed, func(msg stream.Message) {
		key, err := event.ParseSubject(msg.Subject)
		if err == nil && key.Name == "" { // Only the body has a name that long.
			var e event.Event
			whole, _, _ := conn.Last(ctx, msg.Subject)
			e, err = whole.Event()
			key = e.Key
		}
		if err == nil {
			t.add(key, msg)
		}
	}, func(uint64) error {
		loaded()
		return nil
	})
	if errors.Is(err, nats.ErrNoResponders) && conn.IsViewer() {
		return fmt.Errorf("the viewer's login reads the list of changes through the watchers, and none runs: %w", err)
	}
	return err
}

func (t *Timeline) followRequests(ctx context.Context, conn *stream.Conn, since time.Time, loaded func()) error {
	for {
		audited, err := conn.HasAuthorStream(ctx)
		if err != nil {
			return err
		}
		if audited {
			break
		}
		if loaded(); !backoff.Sleep(ctx, auditPoll) {
			return ctx.Err()
		}
	}
	t.audited.Store(true)
	feed := stream.ToolFeed(stream.AuthorStream, stream.AuthorPrefix+">")
	if feed.History = true; !since.IsZero() {
		feed.Since = since.Add(-protocol.RequestLead)
	}
	return conn.Follow(ctx, feed, t.addRequest, func(uint64) error {
		loaded()
		return nil
	})
}

// Loaded reports whether it has all that the stream had when it began.
func (t *Timeline) Loaded() bool { return t.loaded.Load() }

// AwaitLoaded returns once it has.
func (t *Timeline) AwaitLoaded(ctx context.Context) error {
	_, err := t.loaded.Await(ctx, func(loaded bool) bool { return loaded })
	return err
}

// Audited reports whether changes can have users.
func (t *Timeline) Audited() bool { return t.audited.Load() }
