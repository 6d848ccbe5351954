package service

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

const (
	reasonSynced = "Synced"
	reasonFailed = "SyncFailed"
	// reminder is within the hour for which the API server keeps an Event.
	reminder = 45 * time.Minute
)

// reporter records Events, and does not repeat a warning at each reconcile.
type reporter struct {
	recorder record.EventRecorder
	standing memo[map[model.Notice]time.Time]
}

// warn records a key's warnings, and its error on each of the subjects. It
// reports whether the key has just recovered from an error.
func (r *reporter) warn(ctx context.Context, key reconcile.Key, warnings []model.Notice, err error, subjects []corev1.ObjectReference) (recovered bool) {
	for _, warning := range warnings {
		reconcile.Partial(about(ctx, warning.About), warning.Message)
	}
	if result := reconcile.ResultOf(err); result.Requeue || result.Batched || errors.Is(ctx.Err(), context.Canceled) {
		return false
	}
	for _, subject := range subjects {
		if err != nil {
			warnings = append(warnings, model.Notice{About: subject, Reason: reasonFailed, Message: err.Error()})
		}
	}
	before, now := r.standing.take(key), map[model.Notice]time.Time{}
	for _, warning := range warnings {
		if _, repeated := now[warning]; repeated {
			continue
		}
		if now[warning] = before[warning]; time.Since(before[warning]) < reminder {
			continue
		}
		now[warning] = time.Now()
		if warning.Reason != reasonFailed { // The library logs errors.
			reconcile.Logger(ctx).Warn(warning.Message, zap.String("reason", warning.Reason), zap.String("object", warning.About.Kind+" "+warning.About.Namespace+"/"+warning.About.Name))
		}
		r.record(warning, corev1.EventTypeWarning)
	}
	if len(now) > 0 {
		r.standing.put(key, now)
	}
	for warning := range before {
		recovered = recovered || (warning.Reason == reasonFailed && err == nil)
	}
	return recovered
}

func (r *reporter) synced(about corev1.ObjectReference, message string) {
	r.record(model.Notice{About: about, Reason: reasonSynced, Message: message}, corev1.EventTypeNormal)
}

func (r *reporter) record(notice model.Notice, kind string) {
	r.recorder.Event(&notice.About, kind, notice.Reason, notice.Message)
}
