package chaos_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

const oldEtcd = "restore etcd"

func (r *rig) restartAPIServer(f fault) error {
	defer r.claim(f, "kube-apiserver")()
	r.Cluster.APIServer.Kill()
	return errors.Join(r.compact(), r.startControlPlane())
}

// startControlPlane starts the controllers last. One that is starting exits if the API server stays away.
func (r *rig) startControlPlane() error {
	r.Cluster.ControllerManager.Kill()
	return errors.Join(r.Cluster.APIServer.Restart(), r.await(r.Cluster.WaitReady), r.Cluster.ControllerManager.Restart())
}

// compactWatches makes the API server resume its own watches at revisions that
// are gone. It then lists again, and tells its clients that theirs have expired.
func (r *rig) compactWatches(f fault) error {
	watchers := r.standing(watcher)
	defer r.claim(f, append(names(watchers...), "kube-apiserver")...)()
	before, err := r.total(watcher, "switchyard_watcher_lists_total")
	err = errors.Join(err, r.compact(), r.Cluster.Etcd.Server.Restart(), r.await(r.Cluster.Etcd.WaitReady))
	time.Sleep(f.lasting)
	after, afterErr := r.total(watcher, "switchyard_watcher_lists_total")
	return effect(after > before, errors.Join(err, afterErr))
}

func (r *rig) compact() error {
	return r.await(func(ctx context.Context) error {
		// The write makes a revision that is not compacted yet.
		put, err := r.kubeEtcd.Put(ctx, "/chaos/compaction", "")
		if err == nil {
			_, err = r.kubeEtcd.Compact(ctx, put.Header.Revision)
		}
		return err
	})
}

// etcdSnapshot is the cluster at a time when every target was right.
type etcdSnapshot struct {
	restore  func(context.Context) error
	versions check.Versions
}

func (w *workload) takeSnapshot() error {
	restore, err := w.Cluster.Etcd.Snapshot(filepath.Join(w.t.TempDir(), "etcd"))
	w.snapshot = &etcdSnapshot{restore, w.expected()}
	return err
}

// restoreEtcd takes the cluster back to the start of the round, with its control plane stopped as Kubernetes asks.
func (r *rig) restoreEtcd(f fault) error {
	time.Sleep(f.lasting)
	defer r.claim(f, "kube-apiserver")()
	w := r.workload
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.snapshot == nil {
		return errNoEffect
	}
	snapshot, now := w.snapshot, w.expected()
	w.snapshot = nil
	for _, s := range w.slots {
		if then := snapshot.versions[s.name()]; then != now[s.name()] {
			w.note(s, then == check.Unversioned).Restores = then
		}
	}
	r.Cluster.ControllerManager.Kill()
	r.Cluster.APIServer.Kill()
	err := errors.Join(r.await(snapshot.restore), r.startControlPlane())
	return effect(!maps.Equal(now, snapshot.versions), err)
}
