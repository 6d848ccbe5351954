package monitoring_test

import (
	"errors"
	"fmt"
	"log"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/stack"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func TestAgainstRunningServices(t *testing.T) {
	t.Parallel()
	s, err := stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), Replicas: 1, Progress: log.New(t.Output(), "", 0)})
	Must(t, err)
	t.Cleanup(s.Stop)
	env := s.Infra.Env()
	watcher := Run(t, "watcher", env, "--broker-storage=1Gi", "--resources=*,secrets", "--secret-type=kubernetes.io/tls").AwaitReady()
	second := Run(t, "annotator", env).AwaitReady()
	addresses := []string{watcher.Addr, second.Addr, Run(t, "annotator", env, "--dry-run").AwaitReady().Addr}
	for _, replica := range s.AllReplicas() {
		addresses = append(addresses, replica.Addr)
	}

	t.Run("every metric and label is exported", func(t *testing.T) { everyMetricAndLabelIsExported(t, addresses) })
	t.Run("the metrics of version 1 are exported", func(t *testing.T) { v1MetricsAreExported(t, env, addresses) })

	t.Run("Prometheus", func(t *testing.T) {
		p := startPrometheus(t, addresses)
		nodes := kubernetes.NewForConfigOrDie(s.Infra.Cluster.RESTConfig()).CoreV1().Nodes()
		queries, round := dashboardQueries(t), 0
		Eventually(t, func() error {
			round++ // Latency has a value only while something changes.
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {"round": "%d"}}}`, round)
			_, err := nodes.Patch(t.Context(), "worker-1", types.MergePatchType, patch, metav1.PatchOptions{})
			for _, q := range queries {
				err = errors.Join(err, p.checkShows(q))
			}
			return err
		})
		p.awaitAlerts()

		shell(t, env, "switchyard pause annotator")
		p.awaitAlerts("SwitchyardPausedTooLong annotator")
		shell(t, env, "switchyard resume annotator")
		p.awaitAlerts()

		second.Kill()
		s.Kill(s.Replicas("annotator")[0])
		p.awaitAlerts("SwitchyardServiceDown annotator")
		shell(t, env, removalCommand(t))
		p.awaitAlerts()

		watcher.Kill()
		for _, replica := range s.Replicas("watcher") {
			s.Kill(replica)
		}
		want := []string{"SwitchyardWatcherDown"}
		for _, service := range []string{"archiver", "avi-sync", "calico-sync", "machine-actuator"} {
			want = append(want, "SwitchyardWatcherStale "+service, "SwitchyardReplicaNotReady "+service)
		}
		p.awaitAlerts(want...)
	})
}

// removalCommand is the runbook's way to uninstall the annotator.
func removalCommand(t *testing.T) string {
	t.Helper()
	found := captures(regexp.MustCompile(`(?m)^(nats consumer .* rm .*)$`), read(t, manual))
	Must(t, Equal("commands that remove cursors", len(found), 1))
	return found[0]
}

func shell(t *testing.T, env []string, script string) {
	t.Helper()
	_, err := Script(t, script, env...)
	Must(t, err)
}
