package archiver

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/damage"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func configMapKey(name string) event.Key {
	return event.Key{Resource: "configmaps", Namespace: "default", Name: name}
}

// putMany gives ConfigMaps a value, and waits until that is archived.
func (f *fixture) putMany(prefix string, count int, value string) {
	for i := range count {
		putConfigMap(f.Cluster, fmt.Sprint(prefix, i), value)
	}
	for i := range count {
		awaitFile(f.t, f.remote, configMapPath(fmt.Sprint(prefix, i)), "value: "+value)
	}
}

// touchedSince lists how the files with a prefix have changed in any commit since.
func (f *fixture) touchedSince(commit, prefix string) string {
	return gittest.Run(f.t, f.remote, "log", "--format=", "--name-status", "--no-renames", commit+"..", "--", "default/configmaps/"+prefix+"*")
}

// churn creates objects until the test ends, so that new subjects hide the loss of others.
func (f *fixture) churn() {
	ctx, stop := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for samples := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-samples {
			_, _ = f.Cluster.Client.CoreV1().ConfigMaps("kube-public").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "busy-"}}, metav1.CreateOptions{})
		}
	})
	f.t.Cleanup(func() { stop(); running.Wait() })
}

func TestDamagedStreamDeletesNothingAndIsMended(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "--resources=configmaps")
	archiver := f.archiver("--allow-mass-delete", "--resync-interval=1").AwaitReady()
	f.putMany("live-", 3, "old")
	f.putMany("live-", 3, "new")
	f.churn()
	events, err := f.Broker.JetStream().Stream(t.Context(), event.Stream)
	Must(t, err)
	for _, test := range []struct {
		name string
		harm damage.Kind
	}{
		{"removed", damage.Remove},
		{"purged", damage.Purge},
		{"upsert of null", damage.Null(event.Upsert)},
		{"delete of null", damage.Null(event.Delete)},
	} {
		archiver.Terminate()
		before, mended := gittest.Run(t, f.remote, "rev-parse", "HEAD"), f.watcher.Value("switchyard_watcher_mended_total")
		for i := range 3 {
			last, err := events.GetLastMsgForSubject(t.Context(), configMapKey(fmt.Sprint("live-", i)).Subject(16))
			Must(t, err)
			Must(t, test.harm(t.Context(), f.Broker.JetStream(), events, last))
		}
		Must(t, archiver.Restart())
		f.watcher.AwaitValue(mended+3, "switchyard_watcher_mended_total")
		f.awaitSweep(archiver.AwaitReady())
		f.putMany("probe-", 1, strings.ReplaceAll(test.name, " ", "-"))
		Must(t, Equal("changes of what was "+test.name, f.touchedSince(before, "live-"), ""))
	}

	// A real orphan still goes.
	archiver.Terminate()
	f.Cluster.Delete("configmaps.v1.", "default", "live-0")
	f.Broker.Await(configMapKey("live-0"), event.Delete)
	Must(t, events.Purge(t.Context(), jetstream.WithPurgeSubject(configMapKey("live-0").Subject(16))))
	Must(t, archiver.Restart())
	awaitFile(t, f.remote, configMapPath("live-0"), "")
}

func TestOldStoreChangesNothingWhileNoWatcherHasSeenIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "--resources=configmaps")
	putConfigMap(f.Cluster, "a-0", "old")
	putConfigMap(f.Cluster, "a-1", "old")
	f.Cluster.Delete("configmaps.v1.", "default", "a-0")
	f.Broker.Await(configMapKey("a-0"), event.Delete)
	archiver := f.archiver("--allow-mass-delete", "--resync-interval=1").AwaitReady()
	rollBack, err := f.Broker.Snapshot(t.TempDir())
	Must(t, err)
	f.putMany("a-", 30, "new")
	before := gittest.Run(t, f.remote, "rev-parse", "HEAD")

	f.watcher.Terminate()
	archiver.Terminate()
	Must(t, rollBack(t.Context()))
	Must(t, archiver.Restart())
	archiver.AwaitProblem("waiting for the watcher")
	// A watcher that cannot reach its cluster lets it load, and confirms nothing.
	cutOff := f.Start("watcher", "--master=http://127.0.0.1:1")
	archiver.AwaitProblem("waiting for the watcher to confirm")
	archiver.AwaitValue(16, "switchyard_partitions_owned")
	Eventually(t, func() error {
		return Equal("a sweep gave up", archiver.Value("switchyard_sweep_errors_total") > 0, true)
	})

	Must(t, f.watcher.Restart())
	cutOff.Terminate()
	f.awaitSweep(archiver.AwaitReady())
	f.commits()
	Must(t, Equal("changes", f.touchedSince(before, "a-"), ""))
}

func TestDeletesThatNobodySawAreHeldUntilTheyAreReleased(t *testing.T) {
	t.Parallel()
	const resources = "--resources=configmaps,controllerrevisions"
	revisionPath := func(i int) string { return fmt.Sprintf("default/controllerrevisions.apps/owned-%d.yaml", i) }
	f := newFixtureFrom(t, shipped.Everything, resources)
	archiver := f.archiver("--resync-interval=1").AwaitReady()
	f.putMany("a-", 20, "x")
	for i := range 10 {
		f.Cluster.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {}, metadata: {name: owned-%d, namespace: default,
  ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}]}}`, i))
		awaitFile(t, f.remote, revisionPath(i), "owned")
	}
	before := gittest.Run(t, f.remote, "rev-parse", "HEAD")
	f.watcher.Terminate()
	f.watcher = nil
	for i := range 16 {
		f.Cluster.Delete("configmaps.v1.", "default", fmt.Sprint("a-", i))
	}
	for i := range 10 {
		f.Cluster.Delete("controllerrevisions.v1.apps", "default", fmt.Sprint("owned-", i))
	}
	switchyard := func(answer string, code int, args string, texts ...string) {
		t.Helper()
		c := exec.CommandContext(t.Context(), filepath.Join(ProgramDir(t), "switchyard"), strings.Fields(args)...)
		c.Env, c.Stdin = f.Broker.Env(access.Operator), strings.NewReader(answer)
		run(t, c, code, texts...)
	}
	for range 2 { // A restart releases nothing.
		f.startWatcher(resources)
		f.watcher.AwaitValue(16, "switchyard_watcher_held_deletes")
	}
	awaitFile(t, f.remote, revisionPath(9), "")
	switchyard("", 1, "status --check", "watcher holds deletes")
	switchyard("", 1, "deletes --release", "configmaps/default/a-15", "nothing was released")
	f.awaitSweep(archiver)
	Must(t, Equal("changes", f.touchedSince(before, "a-"), ""))

	putConfigMap(f.Cluster, "a-0", "back")
	f.watcher.AwaitValue(15, "switchyard_watcher_held_deletes")
	switchyard("y\n", 0, "deletes watcher --release", "Released 15 deletes")
	for i := 1; i < 16; i++ {
		awaitFile(t, f.remote, configMapPath(fmt.Sprint("a-", i)), "")
	}
	awaitFile(t, f.remote, configMapPath("a-0"), "back")
	f.watcher.AwaitValue(0, "switchyard_watcher_held_deletes")
	switchyard("", 0, "deletes", "No delete is held")
}

func TestOldTombstoneInAnExcludedNamespaceRemovesNoFile(t *testing.T) {
	t.Parallel()
	f, key := newFixture(t, "--resources=configmaps"), configMapKey("back-0")
	archiver := f.archiver("--resync-interval=1").AwaitReady()
	f.putMany("back-", 1, "first")
	f.Cluster.Delete("configmaps.v1.", "default", key.Name)
	f.Broker.Await(key, event.Delete)
	f.putMany("back-", 1, "second")
	archiver.Terminate()
	f.watcher.Terminate()

	// As on an old store, the tombstone is the last word, and the cursor is before it.
	events, err := f.Broker.JetStream().Stream(t.Context(), event.Stream)
	Must(t, err)
	last, err := events.GetLastMsgForSubject(t.Context(), key.Subject(16))
	Must(t, err)
	Must(t, errors.Join(events.DeleteMsg(t.Context(), last.Sequence), events.DeleteConsumer(t.Context(), stream.Group("archiver").Cursor(key.Partition(16)))))
	before := gittest.Run(t, f.remote, "rev-parse", "HEAD")
	f.Broker.AwaitSynced(f.Start("watcher", "--resources=configmaps", "--exclude-namespaces=default"))
	Must(t, archiver.Restart())
	f.awaitSweep(archiver.AwaitReady())
	archiver.AwaitValue(0, "switchyard_oldest_pending_seconds")
	Must(t, Equal("changes of its file", f.touchedSince(before, "back-"), ""))
}
