// Package sweep compares a service's target with the cluster, and guards against deleting too much of it.
package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
)

// settling lets partitions that arrive together share a sweep.
const settling = 500 * time.Millisecond

// Verdict is what the stream says of a key that the target has.
type Verdict int

const (
	// Keep is for a key that has an object, and Undecided for one that may have.
	Keep Verdict = iota
	Undecided
	// Deleted is for one that has a tombstone.
	Deleted
	// Orphan is for one of which the stream would know, and does not.
	Orphan
)

// Replica is what a sweep needs of the rest.
type Replica interface {
	// AwaitListed returns false if there is nothing to sweep.
	AwaitListed(context.Context) bool
	// Unexplained reports whether the key is this replica's, and no object stands behind it.
	Unexplained(event.Key) bool
	// Census judges the keys of all partitions, so that whether a sweep holds does not depend on how they are shared out.
	Census(context.Context) (func(event.Key) Verdict, error)
	// Delete has the key reconciled as absent, if it is this replica's.
	Delete(event.Key)
	Resync()
}

// Sweeper runs one service's sweeps.
type Sweeper struct {
	spec.Sweep
	Replica Replica
	Guard   Guard
	// Due asks for a sweep ahead of its time.
	Due notify.Bell
	// Failure is kept at that of the last sweep.
	Failure *notify.Value[error]
	Log     *zap.Logger
	Metrics *metrics.Metrics
}

// Run sweeps until ctx ends.
func (s Sweeper) Run(ctx context.Context) {
	retry := backoff.Policy{First: time.Second, Max: min(time.Minute, s.Period)}
	for {
		select {
		case <-s.Due:
		case <-time.After(s.Period):
		case <-ctx.Done():
			return
		}
		backoff.Sleep(ctx, settling)
		select {
		case <-s.Due:
		default:
		}
		_ = retry.Retry(ctx, s.Once, func(err error) { // It fails only when ctx ends.
			s.Metrics.SweepErrors.Inc()
			s.Failure.Store(err)
			s.Log.Warn("Sweep failed", zap.Error(err))
		})
		s.Failure.Store(nil)
	}
}

// Once queues every key of ours, and declares the orphans among them absent.
func (s Sweeper) Once(ctx context.Context) error {
	// A sweep that ran before the watcher's lists are done could prune nothing until the next period.
	listing, cancel := context.WithTimeout(ctx, min(time.Minute, s.Period))
	defer cancel()
	if !s.Replica.AwaitListed(listing) {
		return nil
	}
	found, err := s.List(ctx)
	if err != nil {
		return fmt.Errorf("list the target: %w", err)
	}
	defer s.Replica.Resync()
	judge := func(event.Key) Verdict { return Keep }
	if slices.ContainsFunc(found, s.Replica.Unexplained) {
		if judge, err = s.Replica.Census(ctx); err != nil {
			return fmt.Errorf("cannot tell which objects exist: %w", err)
		}
	}
	all, keys := sets.New(found...), map[Verdict][]event.Key{}
	for key := range all {
		verdict := judge(key)
		keys[verdict] = append(keys[verdict], key)
	}
	guard := s.Guard
	guard.Keeps = func(key event.Key) bool { return s.Guard.Keeps(key) && (!all.Has(key) || judge(key) != Undecided) }
	for _, key := range append(guard.Allow(keys[Orphan], len(all)), keys[Deleted]...) {
		s.Replica.Delete(key)
	}
	s.Metrics.LastSweep.SetToCurrentTime()
	return nil
}
