package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/progress"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/sweep"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

// sweeper has the session for its sweep.Replica.
func (s *session) sweeper() sweep.Sweeper {
	declared := *s.service.Sweep
	declared.List = func(ctx context.Context) (found []event.Key, _ error) {
		err := s.pool.CallAsOwner(worker.WithLogger(ctx, s.log), max(s.config.Timeout, declared.Period), func(ctx context.Context) (err error) {
			found, err = s.service.Sweep.List(ctx)
			return err
		})
		return found, err
	}
	guard := s.guard(func(key event.Key) bool {
		return s.partitionOf(key) != nil && !slices.Contains(s.service.Guarded, key.Resource)
	})
	return sweep.Sweeper{Sweep: declared, Replica: s, Guard: guard, Due: s.sweepDue, Failure: &s.sweepFailure, Log: s.log, Metrics: s.caller.Metrics}
}

// holds is the session's sweep.Holds.
type holds struct {
	*progress.Recorder
	records *protocol.Mirror
}

func (h holds) Held() []protocol.Entry {
	return h.records.Find(func(e protocol.Entry) bool { return e.List == protocol.Held })
}

func (s *session) guard(keeps func(event.Key) bool) sweep.Guard {
	return sweep.Guard{Holds: holds{s.recorder, s.records}, AllowMassDelete: s.service.Sweep != nil && s.service.Sweep.AllowMassDelete, Keeps: keeps, Log: s.log}
}

func (s *session) AwaitListed(ctx context.Context) bool {
	_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) { // A census says why not.
		status := s.monitor.status.Load()
		return len(s.owned()) == 0 || (status.Err() == nil && !status.Catalog.Listing() && s.checkComplete(status) == nil), nil
	})
	return len(s.owned()) > 0
}

// checkComplete fails unless our copy of each resource that the watcher has synced is proven.
func (s *session) checkComplete(status protocol.Status) error {
	owned := s.owned()
	for resource, listed := range status.Catalog.Resources {
		lacks := func(p *partition) bool { return !p.cache.Complete(resource, status.Catalog) }
		if listed.Synced && (s.service.Watches(resource) && slices.ContainsFunc(owned, lacks) || !s.views.Proven(resource, listed)) {
			return fmt.Errorf("%s: %w", resource, errUnconfirmed)
		}
	}
	return nil
}

func (s *session) Unexplained(key event.Key) bool {
	p := s.partitionOf(key)
	if p != nil && s.service.Watches(key.Resource) {
		_, known := p.cache.Get(key, event.Catalog{})
		return !known
	}
	return p != nil && !s.views.RefersTo(key)
}

func (s *session) Delete(key event.Key) {
	if p := s.partitionOf(key); p != nil && s.service.Watches(key.Resource) {
		p.cache.DeclareAbsent(key, s.monitor.status.Load().Catalog)
	} else {
		s.pool.Add(key, worker.Backlog, worker.Trigger{})
	}
}

func (s *session) Census(ctx context.Context) (func(event.Key) sweep.Verdict, error) {
	status, err := s.monitor.fresh(ctx)
	if err != nil {
		return nil, err
	}
	slot, err := s.member.Slot(ctx)
	if err != nil {
		return nil, err
	}
	feed, deleted := s.feed(s.group.Census(slot), s.service.Watched, event.AllPartitions), map[string]bool{}
	feed.HeadersOnly = true
	_, err = s.conn.Load(ctx, feed, func(msg stream.Message) {
		deleted[msg.Subject] = msg.Header.Get(event.HeaderFormat) == event.Format && msg.Header.Get(event.HeaderChange) == string(event.Delete)
	})
	if err != nil {
		return nil, err
	}
	if err := s.checkComplete(status); err != nil {
		return nil, err
	}
	// The census is not proven. It only adds other replicas' orphans to the count, and tells ours from what was seen deleted.
	return func(key event.Key) sweep.Verdict {
		isDeleted, onStream := deleted[key.Subject(s.layout.Partitions)]
		switch ours := s.partitionOf(key) != nil; {
		case ours && !s.Unexplained(key):
			return sweep.Keep
		case !s.wouldKnowOf(status.Catalog, key):
			return sweep.Undecided
		case isDeleted:
			return sweep.Deleted
		case !onStream:
			return sweep.Orphan
		}
		return sweep.Keep
	}, s.catchUpViews(ctx)
}

// wouldKnowOf reports whether the watcher follows all that could stand behind a key.
func (s *session) wouldKnowOf(catalog event.Catalog, key event.Key) bool {
	if s.service.Watches(key.Resource) {
		return catalog.Check(key.Resource) == nil && catalog.Resources[key.Resource].Scope.Covers(key.Namespace)
	}
	// Any viewed object might map to a key that is no object's. The one field
	// selector, on the type of Secrets, hides none that a service could use.
	needed := s.service.NeededViews()
	return len(needed) > 0 && !s.views.RefersTo(key) && !slices.ContainsFunc(needed, func(resource event.Resource) bool {
		scope := catalog.Resources[resource].Scope
		return catalog.Check(resource) != nil || scope.LabelSelector != "" || len(scope.Namespaces)+len(scope.ExcludedNamespaces) > 0
	})
}
