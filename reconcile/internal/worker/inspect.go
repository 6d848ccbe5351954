package worker

import (
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
)

func (p *Pool) eachTask(visit func(event.Key, *task)) {
	for i := range p.partitions {
		if part := p.partitions[i].Load(); part != nil {
			part.mu.Lock()
			for key, t := range part.tasks {
				visit(key, t)
			}
			part.mu.Unlock()
		}
	}
}

// Sample sums up the work that is not done.
func (p *Pool) Sample() (s metrics.Sample) {
	s.Depth = p.queue.Depth()
	now := time.Now()
	p.eachTask(func(_ event.Key, t *task) {
		if t.attempt != nil {
			running := now.Sub(t.attempt.started)
			s.Running, s.LongestRunning = s.Running+running, max(s.LongestRunning, running)
		}
		if since := t.since(); !since.IsZero() {
			if s.OldestPending = max(s.OldestPending, now.Sub(since)); !t.stuck {
				s.OldestUnstuck = max(s.OldestUnstuck, now.Sub(since))
			}
		}
		if t.stuck {
			s.Stuck++
		}
	})
	return s
}

// Idle reports whether every key is done, backing off or waiting to come back,
// and how many have been added so far. It waits out no batch's interval.
func (p *Pool) Idle() (idle bool, adds uint64) {
	adds, busy := p.adds.Load(), 0
	if p.queue.Depth() > 0 {
		return false, adds
	}
	p.eachTask(func(_ event.Key, t *task) {
		if t.dirty || t.attempt != nil {
			busy++
		}
	})
	if busy > 0 && busy <= p.batcher.size() {
		p.batcher.flush()
	}
	return busy == 0, adds
}

// Failures returns the keys whose last attempt failed.
func (p *Pool) Failures() KeyErrors {
	failures := KeyErrors{}
	p.eachTask(func(key event.Key, t *task) {
		if t.lastError != nil {
			failures[key] = t.lastError
		}
	})
	return failures
}

// Explain says where a key stands with an object. One that has no task has succeeded, if its partition is open.
func (p *Pool) Explain(key, object event.Key) protocol.Progress {
	progress := protocol.Progress{Key: key, Phase: protocol.Waiting}
	p.locked(key, func(part *Partition) {
		t := part.tasks[key]
		if t == nil {
			progress.Phase = protocol.Done
			part.outcomes[key].explain(&progress, object)
			return
		}
		progress.Attempts, progress.Since, progress.Error = t.failures, t.since(), protocol.ErrorText(t.lastError)
		if t.attempt == nil && !t.dirty {
			progress.NextRetry = t.due
		}
		switch {
		case t.stuck:
			progress.Phase = protocol.Listed
		case t.lastError != nil:
			progress.Phase = protocol.Failing
		case t.attempt != nil:
			progress.Phase = protocol.Running
		case !t.dirty:
			progress.Phase = protocol.Returning
			part.outcomes[key].explain(&progress, object)
		}
	})
	return progress
}
