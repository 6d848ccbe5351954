package guest

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// runPods needs no cache: each new watch begins with every Pod of the Node.
func (g *guest) runPods(ctx context.Context, api *client) {
	_ = g.retry(ctx, "watch Pods", func() error { return g.watchPods(ctx, api) }) // It ends only with ctx.
}

func (g *guest) watchPods(ctx context.Context, api *client) error {
	changes, err := api.core.Pods(metav1.NamespaceAll).Watch(ctx, metav1.ListOptions{
		FieldSelector:   "spec.nodeName=" + g.join.nodeName,
		ResourceVersion: "0",
	})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		if !ok {
			return apierrors.FromObject(change.Object)
		}
		if change.Type == watch.Deleted {
			continue
		}
		// Either refusal means that a newer event is on its way.
		if err := syncPod(ctx, api, pod); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return errors.New("the watch ended")
}

// syncPod leaves a started Pod alone, so that a test can make it unready.
func syncPod(ctx context.Context, api *client, pod *corev1.Pod) error {
	pods := api.core.Pods(pod.Namespace)
	switch grace := pod.DeletionGracePeriodSeconds; {
	case pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending:
		markRunning(&pod.Status)
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	case grace != nil && *grace > 0:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      &metav1.Preconditions{UID: &pod.UID},
		})
	default:
		return nil
	}
}

func markRunning(status *corev1.PodStatus) {
	now := metav1.Now()
	status.Phase, status.StartTime = corev1.PodRunning, &now
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		status.Conditions = slices.Concat(others, []corev1.PodCondition{{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}})
	}
}
