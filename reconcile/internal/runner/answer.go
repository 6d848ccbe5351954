package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// maxKeysWithNotes keeps the answer about an object that wakes many keys within the broker's limit.
	maxKeysWithNotes = 50
	// noteLife is how long the notes of a key outlast what it stood for.
	noteLife = 10 * time.Minute
)

// answer tells the operator how far this replica is with an object. It reads only what the work keeps anyway.
func (s *session) answer(question protocol.Question) protocol.Answer {
	if question.Incarnation != s.layout.Incarnation {
		return protocol.Answer{Behind: true}
	}
	answer, watched := s.views.Explain(question), s.service.Watches(question.Key.Resource)
	answer.Unready = s.health.Problems()
	// A key that is no object's is known by what refers to it, by its task or by its notes.
	if own := s.pool.Explain(question.Key, question.Key); watched || len(own.Notes) > 0 || s.views.RefersTo(question.Key) || !own.Since.IsZero() || !own.NextRetry.IsZero() || own.Phase == protocol.Running {
		answer.Keys = append(answer.Keys, question.Key)
	}
	slices.SortFunc(answer.Keys, func(a, b event.Key) int { return cmp.Compare(a.String(), b.String()) })
	answer.Keys = slices.Compact(answer.Keys)
	for _, key := range answer.Keys {
		p := s.partitionOf(key)
		if p == nil {
			continue
		}
		// The cache moves with the queue, so it is read before it.
		behind := !p.cache.Reached(0) || (watched && key == question.Key && !p.cache.Reached(question.Sequence))
		progress := s.pool.Explain(key, question.Key)
		if (progress.Phase.Settled() && (behind || answer.Behind)) || (progress.Phase == protocol.Returning && behind) {
			progress.Phase, progress.Notes = protocol.Waiting, nil
		}
		if len(answer.Owned) >= maxKeysWithNotes {
			progress.Notes = nil
		}
		answer.Owned = append(answer.Owned, progress)
	}
	return answer
}

// Explain is for tests. It returns where a key of ours stands.
func (r *Replica) Explain(key event.Key) protocol.Progress {
	return inSession(r, func(s *session) protocol.Progress { return s.pool.Explain(key, key) })
}

// forgetNotes keeps those of deleted objects from piling up.
func (p *partition) forgetNotes(ctx context.Context) {
	for backoff.Sleep(ctx, noteLife/2) {
		p.tasks.ForgetNotes(time.Now().Add(-noteLife), p.Unexplained)
	}
}

// report answers a roll call. It needs no session, since a replica that cannot begin one has the most to say.
func (r *Replica) report() protocol.Report {
	report := protocol.Report{
		Replica: *r.id.Load(), Version: app.Version(), Unready: r.config.Health.Problems(),
		Checks: slices.Sorted(maps.Keys(r.service.Checks)), Latencies: r.caller.Metrics.Latencies(),
	}
	if r.cluster != nil {
		report.Checks = append(report.Checks, partCluster)
	}
	if s := r.session.Load(); s != nil {
		sample := s.pool.Sample()
		report.Working = s.working()
		report.Oldest, report.OldestUnstuck = sample.OldestPending, sample.OldestUnstuck
		if err := s.sweepFailure.Load(); err != nil && !r.pause.Load().InForce() {
			report.Findings = append(report.Findings, protocol.Finding{Alert: protocol.AlertSweepFailing, Text: "its sweeps fail: " + protocol.ErrorText(err)})
		}
	}
	for _, find := range r.service.Findings {
		var err error
		func() {
			defer r.caller.Recover(&err)
			report.Findings = append(report.Findings, find()...)
		}()
	}
	return report
}
