package service

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/annotator/internal/plan"
)

// recheckDelay is the wait for the stream to catch up with a Node that we know
// has changed. It normally does so at once. But if the change is undone before
// the watcher publishes it, the stream has no news and nothing else wakes us.
const recheckDelay = 10 * time.Second

type reconciler struct {
	runtime   *reconcile.Runtime
	policy    plan.Policy
	nodes     *reconcile.Source[corev1.Node]
	peers     *peers
	writer    *writer
	announcer *announcer
	pending   *pendingRestarts
}

func (r *reconciler) Reconcile(ctx context.Context, key reconcile.Key) error {
	object, err := r.nodes.Get(key)
	if err != nil || object.State != reconcile.Present {
		r.pending.set(key, false)
		return err
	}
	node, cluster := object.Value, r.runtime.ClusterID()
	r.pending.set(key, len(r.policy.PendingRestart(node, cluster)) > 0)

	change, err := r.policy.Plan(node, cluster)
	if policy := r.policy; !change.Empty() && policy.NeedsPeerBackend(node) {
		if policy.PeerBackend, err = r.peers.backend(ctx); err != nil {
			return err
		}
		change, err = policy.Plan(node, cluster)
	}
	switch {
	case err != nil:
		return reconcile.Permanent(err)
	case change.Empty():
		tell(ctx, r.policy.StandingOf(node, cluster))
		return nil
	case r.runtime.DryRun():
		reconcile.Logger(ctx).Info("Would annotate the Node", describe(change)...)
		return nil
	}
	return r.apply(ctx, node, change)
}

func (r *reconciler) apply(ctx context.Context, node *corev1.Node, change plan.Change) error {
	log := reconcile.Logger(ctx)
	switch err := r.writer.write(ctx, node, change); {
	case kube.IsGone(err):
		return nil
	case errors.Is(err, errStale):
		log.Debug("The Node changed before the patch arrived")
		return reconcile.After(recheckDelay)
	case err != nil:
		return err
	}
	log.Info("Annotated the Node", describe(change)...)
	if reason, message := change.Event(); reason != "" {
		r.announcer.announce(ctx, node, reason, message)
	}
	return reconcile.After(recheckDelay)
}

func tell(ctx context.Context, standing plan.Standing) {
	if standing.Ignored != "" {
		reconcile.Ignored(ctx, standing.Ignored)
	}
	for _, line := range standing.Served {
		reconcile.Synced(ctx, line)
	}
	for _, line := range standing.Lacking {
		reconcile.Partial(ctx, line)
	}
}

func describe(change plan.Change) (fields []zap.Field) {
	if len(change.Set) > 0 {
		fields = append(fields, zap.Reflect("set", change.Set))
	}
	if len(change.Remove) > 0 {
		fields = append(fields, zap.Strings("remove", change.Remove))
	}
	if _, message := change.Event(); message != "" {
		fields = append(fields, zap.String("event", message))
	}
	if change.DamagedMark {
		fields = append(fields, zap.Bool("damagedMark", true))
	}
	return fields
}
