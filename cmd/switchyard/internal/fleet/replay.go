package fleet

import (
	"context"
	"strconv"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/app/moment"
)

// Start is where a replay begins. One of its fields is set.
type Start struct {
	Sequence uint64
	Ago      time.Duration
	Time     time.Time
}

// ParseSince reads a duration or a time. A time without a zone is local.
func ParseSince(text string) (Start, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return Start{Ago: ago}, nil
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return Start{}, badUsage("--since is %s: add a unit, as in %[1]sm, or use --sequence", text)
	}
	if at, err := moment.Parse(text, time.Now()); err == nil {
		return Start{Time: at}, nil
	}
	return Start{}, badUsage("--since is %q: use a duration such as 90m, or a time such as 2006-01-02T15:04:05Z", text)
}

// Replay has a service reconcile again each object that has an event from the start on.
func (f *Fleet) Replay(ctx context.Context, service string, start Start) (Outcome, error) {
	group, err := f.Service(service)
	if err != nil {
		return Outcome{}, err
	}
	if start.Ago > 0 {
		start.Time = f.layout.Now.Add(-start.Ago) // The broker's clock stamps the events.
	}
	outcome := f.outcome(group)
	switch outcome.Sequence = start.Sequence; {
	case start.Sequence > f.layout.LastSeq:
		return outcome, badUsage("--sequence is %d, and the stream ends at %d", start.Sequence, f.layout.LastSeq)
	case start.Time.After(f.layout.Now):
		return outcome, badUsage("--since is in the future: the broker's clock says %s", f.layout.Now.Format(time.RFC3339))
	case start.Sequence == 0:
		if outcome.Sequence, err = f.conn.SequenceAt(ctx, start.Time); err != nil || outcome.Sequence == 0 {
			return outcome, err
		}
	}
	// A partition without a cursor will be read from its beginning anyway.
	for _, cursor := range f.cursors[group] {
		if err := f.conn.Replay(ctx, cursor, outcome.Sequence); err != nil {
			return outcome, err
		}
	}
	outcome.Changed = true
	return outcome, nil
}
