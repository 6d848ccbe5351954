package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// statusPoll is quick after a change, as more tend to follow, and then settles.
var statusPoll = backoff.Policy{First: 25 * time.Millisecond, Max: event.HeartbeatInterval}

// monitor follows the stream's layout and the watcher's status.
type monitor struct {
	replica     *Replica
	conn        *stream.Conn
	incarnation string

	status notify.Value[protocol.Status]
	// hurry says that a heartbeat has been asked for.
	hurry notify.Bell
	// reads lets one run at a time, so that the status never goes back.
	reads *semaphore.Weighted
	reach reach
}

func newMonitor(r *Replica, conn *stream.Conn, layout stream.Layout) *monitor {
	return &monitor{
		replica: r, conn: conn, incarnation: layout.Incarnation,
		hurry: notify.NewBell(), reads: semaphore.NewWeighted(1), reach: reach{reconnects: conn.Reconnects()},
	}
}

// run returns when the session's caches are void.
func (m *monitor) run(ctx context.Context) error {
	for unchanged := 1; ; unchanged++ {
		previous := m.status.Load().Revision
		status, err := m.refresh(ctx)
		for _, fatal := range []error{stream.ErrNoStream, stream.ErrRepartitioning, stream.ErrReincarnated, errBeyondEnd} {
			if errors.Is(err, fatal) {
				return err
			}
		}
		if errors.Is(err, stream.ErrUnanswered) { // The status ages all the same, and will say so.
			err = m.readWithoutWatcher(ctx)
		}
		if ctx.Err() == nil {
			m.replica.config.Health.Report(partStream, err)
		}
		if status.Revision != previous {
			unchanged = 1
		}
		select {
		case <-time.After(statusPoll.Delay(unchanged)):
		case <-m.hurry:
			unchanged = 0
			backoff.Sleep(ctx, statusPoll.First)
		case <-ctx.Done():
			return nil
		}
	}
}

// refresh reads the status now.
func (m *monitor) refresh(ctx context.Context) (protocol.Status, error) {
	furthest := m.reach.furthest.Load()
	layout, err := m.conn.Layout(ctx)
	switch {
	case err != nil:
	case layout.Incarnation != m.incarnation:
		err = stream.ErrReincarnated
	default:
		if err = m.reach.check(furthest, layout.LastSeq, m.conn.Reconnects()); err == nil {
			err = m.read(ctx, layout)
		}
	}
	return m.status.Load(), err
}

// fresh is refresh, but fails unless the watcher can be believed now.
func (m *monitor) fresh(ctx context.Context) (protocol.Status, error) {
	status, err := m.refresh(ctx)
	return status, cmp.Or(err, status.Err())
}

func (m *monitor) readWithoutWatcher(ctx context.Context) error {
	now, err := m.conn.Now(ctx)
	if err != nil {
		return err
	}
	return m.read(ctx, stream.Layout{Incarnation: m.incarnation, Now: now})
}

func (m *monitor) read(ctx context.Context, layout stream.Layout) error {
	if err := m.reads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.reads.Release(1)
	status, err := protocol.ReadStatus(ctx, m.conn, layout, m.status.Load())
	if err != nil && !errors.Is(err, stream.ErrUnreadable) {
		return err
	}
	// A status that cannot be read is empty, and vouches for nothing.
	r := m.replica
	m.status.Store(status)
	r.caller.Metrics.ObserveStatus(status, r.service.Resources())
	r.config.Health.Report(partWatcher, cmp.Or(err, status.Err(), checkResources(status.Catalog, r.service.Needed())))
	return nil
}

// checkResources says why any of the resources is not synced.
func checkResources(catalog event.Catalog, resources []event.Resource) (err error) {
	for _, resource := range resources {
		err = errors.Join(err, catalog.Check(resource))
	}
	return err
}
