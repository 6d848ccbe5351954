package watcher

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	janitorInterval = time.Hour
	// overdueFactor is how many retentions a tombstone waits for a service that
	// has not finished it. Beyond that it is left to the service's sweep, or one
	// abandoned cursor would make the stream grow for ever.
	overdueFactor = 7
)

// tend purges old tombstones, and has the stream mended: when a service doubts
// it, when it has too few subjects, and in any case once an interval.
func (t *term) tend(ctx context.Context) {
	interval := min(janitorInterval, t.config.TombstoneRetention)
	// The first round comes early, for the sake of watchers that seldom last an hour.
	due := time.Now().Add(min(time.Minute, interval))
	for {
		select {
		case <-time.After(min(event.HeartbeatInterval, interval)):
		case <-t.suspects.added:
		case <-ctx.Done():
			return
		}
		began, err := time.Now(), t.clearHolds(ctx)
		if suspects := t.suspects.take(); len(suspects) > 0 {
			err = errors.Join(err, t.mend(ctx, suspects, func(stream.Message) {}))
		} else if began.After(due) || t.lacksSubjects(ctx) {
			due, err = began.Add(interval), errors.Join(err, t.tidyStream(ctx))
		}
		if err != nil && ctx.Err() == nil {
			t.Log.Warn("Could not check the stream", zap.Error(err))
		}
		// However often services ask, checks take at most a fifth of the time.
		backoff.Sleep(ctx, min(4*time.Since(began), time.Minute))
	}
}

func (t *term) lacksSubjects(ctx context.Context) bool {
	_, subjects := t.index.size()
	if t.publisher.flush(ctx) != nil {
		return false
	}
	layout, err := t.conn.Layout(ctx)
	return err == nil && layout.Subjects <= uint64(subjects) // One more is the epoch's.
}

type tombstone struct {
	seq    uint64
	stored time.Time
}

func (t *term) tidyStream(ctx context.Context) error {
	layout, err := t.conn.Layout(ctx)
	if err != nil {
		return err
	}
	// Nothing else would miss the stream of errors.
	if err := t.conn.EnsureRecordStream(ctx, t.config.Streams); err != nil {
		return err
	}
	expired := map[string]tombstone{}
	t.index.forgetTombstones()
	err = t.mend(ctx, nil, func(msg stream.Message) {
		delete(expired, msg.Subject)
		switch key, _ := event.ParseSubject(msg.Subject); {
		case protocol.Hash(msg) != 0:
		case layout.Now.Sub(msg.Stored) > t.config.TombstoneRetention:
			expired[msg.Subject] = tombstone{seq: msg.Seq, stored: msg.Stored}
		default:
			t.index.noteTombstone(key.Resource, msg.Subject)
		}
	})
	if err != nil {
		return err
	}
	return t.purge(ctx, expired, layout.Now)
}

func (t *term) purge(ctx context.Context, expired map[string]tombstone, now time.Time) error {
	if len(expired) == 0 {
		return nil
	}
	unfinished, err := t.conn.Unfinished(ctx)
	if err != nil {
		return err
	}
	// A cursor passes a key only once that is listed, so the lists are read second.
	keys, err := protocol.UnfinishedKeys(ctx, t.conn)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, key := range keys {
		listed[key.Subject(t.layout.Partitions)] = true
	}
	for subject, stone := range expired {
		if (listed[subject] || unfinished.Includes(subject, stone.seq)) && now.Sub(stone.stored) < overdueFactor*t.config.TombstoneRetention {
			continue
		}
		// Purging only up to the tombstone spares a new life of the object.
		if err := t.conn.Purge(ctx, subject, stone.seq); err != nil {
			return err
		}
		t.metrics.purged.Inc()
	}
	return nil
}
