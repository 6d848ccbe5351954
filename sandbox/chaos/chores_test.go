package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// beginChores starts what goes on beside the changes. Each chore leaves things in order when it ends.
func (r *rig) beginChores() (end func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	for service, chore := range map[string]func(context.Context) error{aviSync: r.sendRequests, actuator: r.keepTenants, archiver: r.restoreKeepsake} {
		if r.runs(service) {
			running.Go(func() {
				if err := chore(ctx); err != nil {
					r.t.Errorf("the chore for %s: %v", service, err)
				}
			})
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// sendRequests wants an answer to each, since nothing changes about their route.
func (r *rig) sendRequests(ctx context.Context) error {
	var address string
	if err := r.await(func(ctx context.Context) (err error) {
		address, err = r.gatewayAddress(ctx)
		return err
	}); err != nil {
		return err
	}
	for backoff.Sleep(ctx, changePace) {
		if err := r.get(address, "http://steady"+hostSuffix+routePath("steady", 1)); err != nil {
			r.history.found(check.Found(check.Interrupted, "%v", err))
		}
		r.history.count("requests through the Gateway")
	}
	return nil
}

// keepTenants puts a Pod on each Machine's Node, under a budget that holds them half of the time.
func (r *rig) keepTenants(ctx context.Context) error {
	setBudget := func(ctx context.Context, minAvailable int) error {
		return r.apply(ctx, object{"poddisruptionbudgets.v1.policy", fmt.Sprintf(
			`{kind: PodDisruptionBudget, metadata: {name: tenants}, spec: {minAvailable: %d, selector: {matchLabels: {app: tenant}}}}`, minAvailable)})
	}
	for turn := 0; backoff.Sleep(ctx, 2*time.Second); turn++ {
		_ = errors.Join(setBudget(ctx, turn/2%2*1000), r.addTenants(ctx)) // The API server may be away.
	}
	return r.await(func(ctx context.Context) error { return setBudget(ctx, 0) })
}

func (r *rig) addTenants(ctx context.Context) error {
	all, err := r.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range all.Items {
		if _, has := r.tenants.Load(node.Name); has || node.Spec.ProviderID == "" || node.Spec.Unschedulable {
			continue
		}
		pod, err := r.client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name + "-tenant", Labels: map[string]string{"app": "tenant"}},
			Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "c", Image: "c"}}},
		}, metav1.CreateOptions{})
		if err != nil {
			continue
		}
		// Only a Pod from before the cordon must be drained.
		if now, err := r.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{}); err == nil && !now.Spec.Unschedulable {
			r.tenants.Store(node.Name, pod.Name)
		}
	}
	return nil
}

// checkDrained is for when a VM is about to be deleted.
func (r *rig) checkDrained(vm string) {
	tenant, had := r.tenants.LoadAndDelete(vm)
	if !had {
		return
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	switch _, err := r.client.CoreV1().Pods(namespace).Get(ctx, tenant.(string), metav1.GetOptions{}); {
	case err == nil:
		r.history.found(check.Found(check.Undrained, "%s still had its Pod", vm))
	case apierrors.IsNotFound(err):
		r.history.count("Nodes drained of a Pod")
	}
}

// restoreKeepsake keeps deleting a ConfigMap, and restoring it from the archive as that was at the start.
func (r *rig) restoreKeepsake(ctx context.Context) error {
	commit, err := r.askGit("rev-parse", "main")
	for err == nil && backoff.Sleep(ctx, 10*time.Second) {
		err = r.await(func(ctx context.Context) error {
			if err := r.delete(ctx, configResource, "keepsake"); err != nil {
				return err
			}
			restore := exec.CommandContext(ctx, filepath.Join(r.bin, archiver), "restore", "configmap/keepsake", "-n", namespace,
				"--git-url", r.archive, "--commit", commit, "--kubeconfig", r.Cluster.Kubeconfig)
			if out, err := restore.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			restored, err := r.client.CoreV1().ConfigMaps(namespace).Get(ctx, "keepsake", metav1.GetOptions{})
			if err != nil {
				return err
			}
			return Equal("the restored value", restored.Data["worth"], "keeping")
		})
		r.history.count("restores from the archive")
	}
	return err
}
