package ui

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const (
	lookInterval = 2 * time.Second
	// restFactor keeps looks to a part of the time when they are slow, as with a flood of stuck keys.
	restFactor = 2
)

var redial = backoff.Policy{First: 250 * time.Millisecond, Max: 3 * time.Second}

// state is the latest that is known. Pages are made from it, so that their number costs the replicas nothing.
type state struct {
	// Lost says why the broker cannot be read. The rest is then as of At, which is zero if it never could be.
	Lost error
	At   time.Time

	conn   *stream.Conn
	fleet  *fleet.Fleet
	Status fleet.Status
	stuck  []fleet.StuckKey
	// rate is that of events, a second.
	rate float64

	// timeline is nil until the first has been begun, and timelineErr is why it is not being followed.
	timeline    *timeline.Timeline
	timelineErr error
}

// monitor keeps the state.
type monitor struct {
	dial  func(context.Context) (*stream.Conn, error)
	mu    sync.Mutex
	state notify.Value[state]
}

func (m *monitor) edit(change func(*state)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state.Load()
	change(&s)
	m.state.Store(s)
}

func (m *monitor) awaitFirstLook(ctx context.Context) error {
	_, err := m.state.Await(ctx, func(s state) bool { return s.Lost != nil || !s.At.IsZero() })
	return err
}

// run returns only a bad setting.
func (m *monitor) run(ctx context.Context) (bad error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	redial.Loop(ctx, m.session, func(err error) {
		if _, isSetting := errors.AsType[*app.SettingError](err); isSetting && m.state.Load().At.IsZero() {
			bad = err
			stop()
			return
		}
		m.edit(func(s *state) { s.Lost = err })
	})
	return bad
}

// session lasts as long as one connection serves.
func (m *monitor) session(ctx context.Context) error {
	conn, err := m.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() {
		redial.Loop(ctx, func(ctx context.Context) error { return m.follow(ctx, conn) }, func(err error) { m.edit(func(s *state) { s.timelineErr = err }) })
	})
	for {
		began := time.Now()
		if err := m.look(ctx, conn); err != nil {
			return err
		}
		if !backoff.Sleep(ctx, max(lookInterval, restFactor*time.Since(began))) {
			return nil
		}
	}
}

func (m *monitor) look(ctx context.Context, conn *stream.Conn) error {
	f, err := fleet.Read(ctx, conn)
	if err != nil {
		return err
	}
	status, err := f.Status(ctx, nil)
	var stuck []fleet.StuckKey
	if err == nil && slices.ContainsFunc(status.Services, func(s fleet.ServiceStatus) bool { return s.Stuck > 0 }) {
		stuck, err = f.Stuck(ctx, nil)
	}
	if err != nil {
		return err
	}
	m.edit(func(s *state) {
		if s.rate = 0; s.fleet != nil && status.Sequence > s.Status.Sequence {
			s.rate = float64(status.Sequence-s.Status.Sequence) / time.Since(s.At).Seconds()
		}
		s.Lost, s.At, s.conn, s.fleet, s.Status, s.stuck = nil, time.Now(), conn, f, status, stuck
	})
	return nil
}

// follow fills a new timeline, which replaces a loaded one only when it has caught up. It returns nil once that has outgrown the stream.
func (m *monitor) follow(ctx context.Context, conn *stream.Conn) error {
	layout, err := conn.Layout(ctx)
	if err != nil {
		return err
	}
	next := timeline.New(layout)
	m.edit(func(s *state) {
		if s.timeline == nil || !s.timeline.Loaded() {
			s.timeline = next
		}
	})
	ctx, outgrown := context.WithCancel(ctx)
	var tending sync.WaitGroup
	defer tending.Wait()
	defer outgrown()
	tending.Go(func() {
		if next.AwaitLoaded(ctx) != nil {
			return
		}
		m.edit(func(s *state) { s.timeline, s.timelineErr = next, nil })
		// Nothing tells of the deleted objects that the watcher purges.
		for backoff.Sleep(ctx, lookInterval) {
			if now, err := conn.Layout(ctx); err == nil && (now.Incarnation != layout.Incarnation || uint64(next.Size()) > 2*now.Subjects+1000) {
				outgrown()
			}
		}
	})
	if err := next.Follow(ctx, conn, layout, time.Time{}); ctx.Err() == nil {
		return err
	}
	return nil
}
