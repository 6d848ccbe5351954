package lease

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	renewalsPerDuration = 5
	// pulseTTL clears away the records of past members.
	pulseTTL = time.Hour
)

// pulse is a member's own record.
type pulse struct {
	ID    string `json:"id"`
	Count uint64 `json:"count"`
	// Version is the program's.
	Version string `json:"version,omitempty"`
	// Lapsed says that the member is not hearing back, and so is not working.
	Lapsed  bool `json:"lapsed,omitempty"`
	Evicted bool `json:"evicted,omitempty"`
}

// validity is an unbroken stretch of time in which the member may work.
type validity struct {
	since, until time.Time
	// ctx ends with the stretch.
	ctx context.Context
}

// holds reads the clock, because a process that thaws may run before its timers.
func (v validity) holds() bool { return time.Now().Before(v.until) && v.ctx.Err() == nil }

// Guard returns a context that ends, with ErrLapsed, as soon as the member may
// not work. It has ended already if that is so now.
func (m *Member) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	current := m.validity.Load()
	if !current.holds() {
		cancel(ErrLapsed)
		return ctx, func() {}
	}
	stop := context.AfterFunc(current.ctx, func() { cancel(ErrLapsed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Check returns ErrLapsed if the member may not work now.
func (m *Member) Check() error {
	if !m.validity.Load().holds() {
		return ErrLapsed
	}
	return nil
}

// Await returns once the member may work.
func (m *Member) Await(ctx context.Context) error {
	_, err := m.validity.Await(ctx, validity.holds)
	return err
}

// renew keeps the member valid until ctx ends or it is evicted. A lapse alone
// loses nothing: a later renewal proves that no eviction came between. After
// a reconnect in the lapse it does not, as the broker may be back without that write.
func (m *Member) renew(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		revision stream.Revision
		expiry   *time.Timer
		// reconnects are those that are known to have come before any lapse.
		reconnects uint64
	)
	for count := uint64(1); ; count++ {
		if now := m.conn.Reconnects(); expiry == nil || m.Check() == nil {
			reconnects = now
		}
		sent := time.Now()
		err := m.sendPulse(ctx, count, &revision)
		pause := m.Duration/renewalsPerDuration - time.Since(sent)
		switch {
		case errors.Is(err, ErrEvicted):
			return err
		case err != nil:
			m.Log.Debug("Could not renew the lease", zap.Error(err))
			pause = min(pause, m.Duration/20)
		case expiry != nil && !m.NoLostOwners && m.conn.Reconnects() != reconnects && m.Check() != nil:
			m.resign(ctx, revision)
			return ErrEvicted
		default:
			expiry = m.extend(ctx, sent.Add(m.Duration), expiry)
		}
		if !backoff.Sleep(ctx, pause) {
			return nil
		}
	}
}

// resign evicts a lapsed member as a peer would, which spares its successor the wait.
func (m *Member) resign(ctx context.Context, revision stream.Revision) {
	if backoff.Sleep(ctx, time.Until(m.validity.Load().until.Add(windDown(m.Duration)))) {
		_, _ = stream.Put(ctx, m.conn, m.pulseSubject(m.id), pulse{ID: m.id, Evicted: true}, revision, pulseTTL) // Or a peer does it.
	}
}

// windDown is how long cancelled calls get to return, once a lease has lapsed.
func windDown(duration time.Duration) time.Duration { return duration / 5 }

func (m *Member) sendPulse(ctx context.Context, count uint64, revision *stream.Revision) error {
	ctx, cancel := context.WithTimeout(ctx, m.Duration/2)
	defer cancel()
	subject := m.pulseSubject(m.id)
	stored, err := stream.Put(ctx, m.conn, subject, pulse{ID: m.id, Count: count, Version: app.Version(), Lapsed: m.Check() != nil}, *revision, pulseTTL)
	if err == nil {
		*revision = stored
	}
	if !errors.Is(err, stream.ErrConflict) {
		return err
	}
	current, readErr := stream.Get[pulse](ctx, m.conn, subject)
	switch {
	case errors.Is(readErr, stream.ErrUnreadable):
		m.Log.Warn("Cannot read our own lease", zap.Error(readErr))
		return ErrEvicted // It may have replaced an eviction.
	case readErr != nil:
		return readErr
	case current.Value.Evicted, current.Revision < *revision:
		return ErrEvicted
	}
	*revision = current.Revision // An earlier pulse landed and its reply did not.
	return err
}

// extend lengthens the current validity, or starts a new one, and returns the timer that ends it.
func (m *Member) extend(ctx context.Context, until time.Time, expiry *time.Timer) *time.Timer {
	current := m.validity.Load()
	if current.holds() && expiry.Stop() {
		expiry.Reset(time.Until(until))
		current.until = until
		m.validity.Store(current)
		return expiry
	}
	stretch, lapse := context.WithCancel(ctx)
	m.validity.Store(validity{since: time.Now(), until: until, ctx: stretch})
	m.wake.Ring()
	return time.AfterFunc(time.Until(until), func() {
		lapse()
		m.wake.Ring()
	})
}
