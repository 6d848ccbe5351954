package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/backoff"
	"github.com/switchyard-k8s/switchyard/internal/bus"
)

const checkInterval = 10 * time.Second

// statusPoll is quick after a change, as more tend to follow, and then settles.
var statusPoll = backoff.Policy{First: 25 * time.Millisecond, Max: bus.HeartbeatInterval}

var errBeyondEnd = errors.New("a consumer is past the end of the stream: it was reset too far, or the broker lost messages")

// monitor follows the stream's layout and the watcher's status. It returns
// when the session's caches are void.
func (s *session) monitor(ctx context.Context) error {
	for unchanged := 1; ; unchanged++ {
		furthest := s.furthest.Load()
		layout, err := s.conn.Layout(ctx)
		switch {
		case errors.Is(err, bus.ErrNoStream), errors.Is(err, bus.ErrRepartitioning):
			return err
		case err != nil:
		case layout.Incarnation != s.layout.Incarnation:
			return bus.ErrReincarnated
		case layout.LastSeq < furthest:
			return errBeyondEnd
		default:
			previous := s.status.Load().Revision
			if err = s.readStatus(ctx, layout); s.status.Load().Revision != previous {
				unchanged = 1
			}
		}
		if ctx.Err() == nil {
			s.health.Report(partStream, err)
		}
		if !backoff.Sleep(ctx, statusPoll.Delay(unchanged)) {
			return nil
		}
	}
}

// refreshStatus is for a decision that cannot wait for the monitor's next look.
func (s *session) refreshStatus(ctx context.Context) (bus.Status, error) {
	layout, err := s.conn.Layout(ctx)
	if err == nil && layout.Incarnation != s.layout.Incarnation {
		err = bus.ErrReincarnated
	}
	if err == nil {
		err = s.readStatus(ctx, layout)
	}
	return s.status.Load(), err
}

func (s *session) readStatus(ctx context.Context, layout bus.Layout) error {
	if err := s.statusReads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.statusReads.Release(1)
	status, err := s.conn.Status(ctx, layout, s.status.Load())
	if err != nil && !errors.Is(err, bus.ErrUnreadable) {
		return err
	}
	// A status that cannot be read is empty, and vouches for nothing.
	s.status.Store(status)
	s.metrics.observeStatus(status, s.Resources())
	problem := cmp.Or(err, status.Err())
	if problem == nil {
		problem = checkResources(status.Catalog, distinct(slices.Concat(s.resources, s.neededViews())))
	}
	s.health.Report(partWatcher, problem)
	return nil
}

// checkResources says why any of the named resources is not synced. A service
// that takes all resources is not held up by some of them.
func checkResources(catalog bus.Catalog, resources []event.Resource) error {
	var problems []error
	for _, resource := range resources {
		if resource != event.AllResources {
			problems = append(problems, catalog.Check(resource))
		}
	}
	return errors.Join(problems...)
}

// report tells the board of a failed read, unless the broker's own entry says
// it all or reading again at once mends it.
func (s *session) report(part string, err error) {
	if errors.Is(err, bus.ErrDisconnected) || errors.Is(err, bus.ErrGap) {
		s.log.Debug(fmt.Sprintf("Reading %s again: %v", part, err))
		return
	}
	s.health.Report(part, err)
}
