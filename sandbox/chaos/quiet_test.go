package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// tailTries allows for the tail of a round's work, such as the removal of a Machine's token.
const tailTries = 3

// activity moves with any publish or write. A write to the cluster shows as an event.
type activity struct {
	LastEvent         uint64
	SimulatorRequests int
	CalicoRevision    int64
	Commit            string
}

func (r *rig) readActivity() (a activity) {
	Must(r.t, r.await(func(ctx context.Context) error {
		stream, err := r.js.Stream(ctx, "EVENTS")
		if err != nil {
			return err
		}
		last, streamErr := stream.GetLastMsgForSubject(ctx, "k8s.>")
		response, calicoErr := r.calico.Get(ctx, "/")
		commit, gitErr := r.askGit("rev-parse", "main")
		if err := errors.Join(streamErr, calicoErr, gitErr); err != nil {
			return err
		}
		a = activity{last.Sequence, r.history.requestCount(), response.Header.Revision, commit}
		return nil
	}))
	return a
}

// checkQuiet wants no publish and no write from a resync, once the round's work
// has ended, nor then from a restart of every replica.
func (r *rig) checkQuiet() (findings []check.Finding) {
	for range tailTries {
		if findings = r.quietDuring("a resync", r.resync); len(findings) == 0 {
			return r.quietDuring("a restart", func() error { return cmp.Or(r.restartAll(), r.resync()) })
		}
		r.logf("%v", findings)
	}
	return findings
}

func (r *rig) quietDuring(what string, do func() error) []check.Finding {
	before := r.readActivity()
	if err := do(); err != nil {
		return []check.Finding{check.Found(check.Unhealthy, "%s: %v", what, err)}
	}
	if after := r.readActivity(); after != before {
		return []check.Finding{check.Found(check.Noisy, "%s led from %+v to %+v", what, before, after)}
	}
	return nil
}

func (r *rig) restartAll() error {
	for _, service := range r.services {
		if err := r.rollingRestart(fault{kind: kind{name: "restart to check for quiet"}, service: service}); err != nil {
			return err
		}
	}
	return r.awaitCaughtUp()
}

func (r *rig) awaitCaughtUp() error {
	return r.await(func(ctx context.Context) error {
		_, err := r.checkStatus(ctx)
		return err
	})
}

// resync returns when the watcher has listed, and the services have swept and finished their keys.
func (r *rig) resync() error {
	// The witness is never idle, and has no target.
	consumers := slices.DeleteFunc(r.consumers(), func(name string) bool { return name == witness })
	began := float64(time.Now().UnixMilli()) / 1000
	var waits []func(context.Context) error
	for _, name := range append([]string{watcher}, consumers...) {
		progress := "controller_runtime_reconcile_total"
		if name == watcher {
			progress = "switchyard_watcher_lists_total"
		}
		before, err := r.total(name, progress)
		if err == nil {
			err = r.await(func(ctx context.Context) error {
				_, err := r.operate(ctx, "resync", name)
				return err
			})
		}
		if err != nil {
			return err
		}
		waits = append(waits, func(context.Context) error {
			now, err := r.total(name, progress)
			return errors.Join(err, Equal(name+" has begun", now > before, true))
		})
	}
	for _, p := range r.standing(consumers...) {
		waits = append(waits, func(context.Context) error {
			swept, sweptErr := p.Metric("switchyard_sweep_last_success_timestamp_seconds")
			pending, pendingErr := p.Metric("switchyard_oldest_pending_seconds")
			if sweeps := p.options.Program != annotator; (sweeps && swept < began) || pending > 0 {
				return errors.Join(fmt.Errorf("%s has not finished", p.Name()), sweptErr)
			}
			return pendingErr
		})
	}
	for _, wait := range waits {
		if err := r.await(wait); err != nil {
			return err
		}
	}
	return r.awaitCaughtUp()
}

// total sums a metric over a service's replicas.
func (r *rig) total(service, metric string) (sum float64, err error) {
	err = r.await(func(context.Context) (err error) {
		sum = 0
		for _, p := range r.standing(service) {
			value, scrapeErr := p.Metric(metric)
			sum, err = sum+value, errors.Join(err, scrapeErr)
		}
		return err
	})
	return sum, err
}
