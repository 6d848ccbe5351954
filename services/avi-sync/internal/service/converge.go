package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/plan"
)

// maxConflicts bounds the plans that one reconcile makes in vain.
const maxConflicts = 3

// job is one reconcile of a key that owns Avi objects.
type job struct {
	key  reconcile.Key
	want func(config *model.Config, have []*avi.Stored) (model.Wanted, error)
	// mayRelease, if it is set, is asked before a plan that gives up an address.
	mayRelease func() error

	// These are the results so far.
	model.Wanted
	// before is what the first plan started from. It is nil if there was none.
	before []*avi.Stored
	// reshaped says that something was written other than a pool's servers.
	reshaped bool
	failures int
}

// stepError is a write that failed.
type stepError struct {
	step plan.Step
	err  error
}

func (e *stepError) Error() string {
	hint := ""
	if e.step.Have == nil && avi.HasStatus(e.err, http.StatusConflict) {
		hint = "; an object without this cluster's marks has the name, and is left alone"
	}
	id := e.step.ID()
	return fmt.Sprintf("%s %s %s in tenant %s: %v%s", e.step.Verb(), id.Kind, id.Name, id.Tenant, e.err, hint)
}

func (e *stepError) Unwrap() error { return e.err }

// converge plans and writes until the key's objects are as wanted.
func (s *syncer) converge(ctx context.Context, j *job) error {
	config, _, err := s.open(ctx)
	if err != nil {
		return err
	}
	for {
		steps, err := s.plan(ctx, j, config)
		if err == nil {
			err = s.execute(ctx, j, steps)
		}
		if _, failed := errors.AsType[*stepError](err); !failed {
			return cmp.Or(err, reconcile.Permanent(j.Invalid))
		}
		j.failures++
		switch failure := avi.Classify(err); failure {
		case avi.Invalid:
			return reconcile.Permanent(err)
		case avi.Transient:
			return err
		default:
			// After a lost reply, the next read shows whether the write landed.
			if s.mirror.Doubt(j.key); j.failures > maxConflicts || (failure != avi.Outdated && j.failures > 1) || ctx.Err() != nil {
				return err
			}
		}
	}
}

func (s *syncer) plan(ctx context.Context, j *job, config *model.Config) ([]plan.Step, error) {
	for {
		have, fresh := s.mirror.Objects(j.key)
		if fresh {
			if err := s.mirror.Refresh(ctx, j.key); err != nil {
				return nil, err
			}
			have, _ = s.mirror.Objects(j.key)
		}
		var err error
		if j.Wanted, err = j.want(config, have); err != nil {
			return nil, err
		}
		if j.before == nil {
			j.before = append([]*avi.Stored{}, have...)
		}
		if j.Invalid != nil {
			return plan.ServerUpdates(j.Objects, have), nil
		}
		steps := plan.Steps(j.Objects, have)
		deletes := func(step plan.Step) bool { return step.Want == nil }
		addressSteps := slices.DeleteFunc(slices.Clone(steps), func(step plan.Step) bool { return step.ID().Kind != avi.KindVIP })
		switch {
		case (len(addressSteps) > 0 || slices.ContainsFunc(steps, deletes)) && len(have) > 0 && !fresh && !s.runtime.DryRun():
			// A paged list can miss the VIP that we have, and a delete cannot be made conditional.
			s.mirror.Doubt(j.key)
		case j.mayRelease != nil && slices.ContainsFunc(addressSteps, deletes):
			return steps, j.mayRelease()
		default:
			return steps, nil
		}
	}
}

func (s *syncer) execute(ctx context.Context, j *job, steps []plan.Step) error {
	deadline, _ := ctx.Deadline()
	reserve := time.Until(deadline) / 3
	for i, step := range steps {
		id := step.ID()
		about := []zap.Field{zap.String("action", step.Verb()), zap.String("kind", string(id.Kind)), zap.String("name", id.Name), zap.Strings("fields", step.Fields)}
		if s.runtime.DryRun() {
			reconcile.Logger(ctx).Info("Would write to Avi", about...)
			continue
		}
		// A parent with hundreds of certificates may need more of the budget than one attempt has time for.
		if i > 0 && time.Until(deadline) < reserve {
			return reconcile.After(0)
		}
		var stored *avi.Stored
		var err error
		switch {
		case step.Have == nil:
			stored, err = s.avi.Create(ctx, step.Want)
		case step.Want == nil:
			err = s.avi.Delete(ctx, step.Have)
		default:
			stored, err = s.avi.Update(ctx, step.Have, step.Want)
		}
		if err != nil {
			return &stepError{step, err}
		}
		s.mirror.Replace(j.key, step.Have, stored)
		j.reshaped = j.reshaped || !slices.Equal(step.Fields, []string{"servers"})
		reconcile.Logger(ctx).Info("Wrote to Avi", about...)
	}
	return nil
}
