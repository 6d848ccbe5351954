package monitoring_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	usedBytes  = "switchyard_broker_storage_used_bytes"
	limitBytes = "switchyard_broker_storage_limit_bytes"
)

func TestStorageMetrics(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, infra.ClusterOptions{})
	for i := range 40 {
		_, err := cluster.Client.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("filler-", i)}, Data: map[string]string{"filler": strings.Repeat("x", 25_000)},
		}, metav1.CreateOptions{})
		Must(t, err)
	}
	startBroker := func(t *testing.T, nodes int, config string) (env []string) {
		broker, err := infra.StartBroker(t.Context(), infra.BrokerOptions{Dir: t.TempDir(), Nodes: nodes, ExtraConfig: config})
		Must(t, err)
		t.Cleanup(broker.Stop)
		return []string{"NATS_URL=" + broker.URL(), "KUBECONFIG=" + cluster.Kubeconfig}
	}
	const resources = "--resources=configmaps"

	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint("use and limit count all copies on ", nodes), func(t *testing.T) {
			env := startBroker(t, nodes, "jetstream: {max_file_store: 64MB}")
			active := Run(t, "watcher", env, resources)
			active.AwaitValue(1, "switchyard_watcher_resource_synced")
			// The account is not told of the server's 64 MB.
			active.AwaitValue(math.Inf(1), limitBytes)

			standby := Run(t, "watcher", env, resources, "--broker-storage=64Mi")
			standby.AwaitValue(float64(nodes*64<<20), limitBytes)
			Eventually(t, func() error {
				size, used := standby.Value("switchyard_stream_bytes", "stream=EVENTS"), standby.Value(usedBytes)
				if size < 1e6 || math.Abs(used/size-float64(nodes)) > 0.05 {
					return fmt.Errorf("the stream has %v bytes, and the account uses %v", size, used)
				}
				return nil
			})
		})
	}

	t.Run("an account's lower limit counts, and is reported when it is reached", func(t *testing.T) {
		env := startBroker(t, 1, `accounts: {OWN: {jetstream: {max_file: 600000}, users: [{user: anyone}]}}, no_auth_user: anyone`)
		watcher := Run(t, "watcher", env, resources, "--broker-storage=1Gi")
		watcher.AwaitValue(600_000, limitBytes)
		Eventually(t, func() error {
			used, refusals := watcher.Value(usedBytes), watcher.Value("switchyard_watcher_publish_errors_total")
			if used < 0.9*600_000 || refusals == 0 {
				return fmt.Errorf("%v bytes are used, after %v refusals", used, refusals)
			}
			return nil
		})
	})

	t.Run("full servers that restart say why they are stuck, and go on with more room", func(t *testing.T) {
		dir := t.TempDir()
		const small, large = "max_file_store: 600000", "max_file_store: 64MB"
		broker, err := infra.StartBroker(t.Context(), infra.BrokerOptions{Dir: dir, Nodes: 3, ExtraConfig: "jetstream: {" + small + "}"})
		Must(t, err)
		t.Cleanup(broker.Stop)
		restart := func() {
			for _, node := range broker.Nodes {
				node.Kill()
			}
			for _, node := range broker.Nodes {
				Must(t, node.Restart())
			}
		}
		env := []string{"NATS_URL=" + broker.URL(), "KUBECONFIG=" + cluster.Kubeconfig}
		watcher := Run(t, "watcher", env, resources, "--broker-storage=600000")
		awaitAlert := func() {
			Eventually(t, func() error { return Equal("all are full", watcher.Value(usedBytes) > 3*600_000, true) })
		}
		awaitAlert()
		restart()
		Eventually(t, func() error {
			said, _ := Script(t, "switchyard status 2>&1", env...)
			return Equal("the cause is in "+said, strings.Contains(said, "their storage is full"), true)
		})
		awaitAlert()

		_, err = Script(t, `sed -i.old "s/$SMALL/$LARGE/" "$DIR"/data/*/nats.conf`, "DIR="+dir, "SMALL="+small, "LARGE="+large)
		Must(t, err)
		restart()
		watcher.Terminate()
		Run(t, "watcher", env, resources, "--broker-storage=64Mi")
		Eventually(t, func() error {
			_, err := Script(t, "switchyard status --check", env...)
			return err
		})
	})

	t.Run("a bad size is refused", func(t *testing.T) {
		for _, size := range []string{"-1Gi", "8 gigs"} {
			watcher := Run(t, "watcher", []string{"NATS_URL=nats://127.0.0.1:1", "KUBECONFIG=" + cluster.Kubeconfig}, "--broker-storage="+size)
			Must(t, Equal("exit code", watcher.AwaitExit(), 2))
			Must(t, Equal("lines that name the flag", watcher.Logged("--broker-storage"), 1))
		}
	})
}
