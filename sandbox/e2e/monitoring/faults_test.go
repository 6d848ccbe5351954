package monitoring_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/stack"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// scene is an install, with the environment of its operator and the addresses of its metrics.
type scene struct {
	*stack.Stack
	t            *testing.T
	env, targets []string
}

func startWhole(t *testing.T) *scene {
	whole, err := stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), Replicas: 1, Progress: log.New(t.Output(), "", 0)})
	Must(t, err)
	t.Cleanup(whole.Stop)
	s := &scene{Stack: whole, t: t, env: whole.Infra.Env()}
	for _, replica := range whole.AllReplicas() {
		s.targets = append(s.targets, replica.Addr)
	}
	return s
}

func (s scene) in(t *testing.T) *scene {
	s.t, s.targets = t, slices.Clone(s.targets)
	return &s
}

func (s *scene) shell(script string) { shell(s.t, s.env, script) }

func (s *scene) apply(manifest string) { s.shell("kubectl apply -f - <<'END'\n" + manifest + "\nEND") }

func (s *scene) later(script string) func() { return func() { s.shell(script) } }

func (s *scene) scraped(replica *Replica) *Replica {
	s.targets = append(s.targets, replica.Addr)
	return replica
}

// stop ends a service's replicas until restart is called.
func (s *scene) stop(program string) (restart func()) {
	for _, replica := range s.Replicas(program) {
		Must(s.t, replica.Stop(s.t.Context()))
	}
	return func() {
		for _, replica := range s.Replicas(program) {
			Must(s.t, replica.Restart())
		}
	}
}

// repeat runs a script until stop is called, for an alert that needs a counter to rise.
func (s *scene) repeat(script string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for backoff.Sleep(ctx, time.Second) {
			_ = Shell(ctx, s.t, script, s.env...).Run() // The alert shows whether it worked.
		}
	})
	s.t.Cleanup(repeating.Wait)
	return func() {
		cancel()
		repeating.Wait()
	}
}

// fault raises at least those alerts, and the status says that text.
type fault struct {
	name   string
	alerts []string
	says   string
	inject func(*scene) (mend func())
}

var faultsOfTheWhole = []fault{
	{"none", nil, "", func(*scene) func() { return func() {} }},
	{"a target does not answer, and there is no work", []string{"ReplicaNotReady"}, "calico-sync is not ready", func(s *scene) func() {
		s.Infra.CalicoEtcd.Server.Freeze()
		return s.Infra.CalicoEtcd.Server.Thaw
	}},
	{"a service is gone", []string{"ServiceDown"}, "annotator has no replica", func(s *scene) func() { return s.stop("annotator") }},
	{"a pause is forgotten", []string{"PausedTooLong"}, "paused for 3h", func(s *scene) func() {
		conn := streamtest.Connect(s.t, stream.Options{URL: s.Infra.Broker.URL()}, access.Operator)
		_, err := lease.Order(s.t.Context(), conn, "annotator", func(orders *lease.Orders) {
			orders.Pause = lease.Pause{ID: "old", Since: time.Now().Add(-3 * time.Hour)}
		})
		Must(s.t, err)
		return s.later("switchyard resume annotator")
	}},
	{"two Nodes need a hand", []string{"KeyStuck", "FlanneldRestartPending"}, "worker-2", func(s *scene) func() {
		s.shell(`kubectl annotate --overwrite node/worker-1 'switchyard.dev/annotator-mark={"version": 99}'
kubectl annotate node/worker-2 flannel.alpha.coreos.com/public-ip=192.0.2.2`)
		return s.later("kubectl annotate node/worker-1 switchyard.dev/annotator-mark-; kubectl annotate node/worker-2 flannel.alpha.coreos.com/public-ip-")
	}},
	{"an old replica runs", []string{"MixedVersions"}, "v0.1.0 (annotator)", func(s *scene) func() {
		old, err := service.Start(service.Options{Program: "annotator", BinDir: path(s.t, "bin/released/bin"), Dir: s.t.TempDir(), Env: s.env})
		Must(s.t, err)
		s.t.Cleanup(old.Close)
		s.targets = append(s.targets, old.Addr)
		return func() { Must(s.t, old.Stop(s.t.Context())) }
	}},
	{"a cloud cannot be listed", []string{"SweepFailing"}, "machine-actuator: its sweeps fail", func(s *scene) func() {
		s.Infra.GCE.Intercept(func(gcesim.Request) gcesim.Fault { return gcesim.Fault{Status: http.StatusForbidden} })
		stop := s.repeat("switchyard resync machine-actuator")
		return func() {
			stop()
			s.Infra.GCE.Intercept(nil)
			s.shell("switchyard resync machine-actuator; switchyard retry machine-actuator")
		}
	}},
	{"a VM has no Machine", []string{"MachineOrphans"}, "VMs that belong to no Machine: 1", func(s *scene) func() {
		Eventually(s.t, func() error { return Equal("VMs", len(s.Infra.GCE.Instances()), 3) })
		restart := s.stop("machine-actuator")
		s.Infra.GCE.Add(gcesim.Instance{Name: "stray", Labels: s.Infra.GCE.Instances()[0].Labels}, time.Hour)
		hasty := s.scraped(Run(s.t, "machine-actuator", s.env, "--sweep-period=2s"))
		return func() {
			s.Infra.GCE.Remove("stray")
			hasty.Terminate()
			restart()
		}
	}},
	{"a resource cannot be listed", []string{"ResourceNotSynced"}, "widgets.example.com", func(s *scene) func() {
		s.apply(CRD("example.com", "Widget"))
		s.shell("kubectl wait crd/widgets.example.com --for=condition=Established")
		s.apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}")
		s.shell(`kubectl patch crd/widgets.example.com --type=json --patch='[
{op: add, path: /spec/versions/-, value: {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}},
{op: add, path: /spec/conversion, value: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1"}}}}]'`)
		return s.later(`kubectl patch crd/widgets.example.com --type=json --patch='[{op: remove, path: /spec/conversion}]'`)
	}},
	{"an aggregated API is down", []string{"DiscoveryIncomplete"}, "metrics.example.com", func(s *scene) func() {
		s.apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.com},
  spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: missing}}}`)
		s.shell("switchyard resync watcher")
		return s.later("kubectl delete apiservice/v1.metrics.example.com; switchyard resync watcher")
	}},
	{"the broker refuses events", []string{"PublishesFailing"}, "refuses its events", func(s *scene) func() {
		s.shell("nats stream edit EVENTS --max-msg-size=100 --force; kubectl create configmap refused")
		return s.later("nats stream edit EVENTS --max-msg-size=-1 --force")
	}},
	{"the watchers are gone", []string{"WatcherDown", "WatcherStale"}, "no watcher is active", func(s *scene) func() { return s.stop("watcher") }},
	{"many objects vanish unseen", []string{"DeletesHeld"}, "watcher holds deletes", func(s *scene) func() {
		s.shell("for name in a b c d e; do kubectl create quota $name; done")
		Eventually(s.t, func() error {
			return Shell(s.t.Context(), s.t, "switchyard explain quota/e | grep published", s.env...).Run()
		})
		restart := s.stop("watcher")
		s.shell("kubectl delete quota --all")
		restart()
		return s.later("switchyard deletes watcher --release --yes")
	}},
}

// startSmall gives the scene a cluster and a broker with the shipped accounts.
func (s *scene) startSmall(brokerConfig string) *Bed {
	bed := On(s.t, StartCluster(s.t, infra.ClusterOptions{}), StartBroker(s.t, 1, brokerConfig))
	s.env = bed.Broker.Env(stream.Viewer)
	return bed
}

func putNoise(bed *Bed, size int) {
	noise := make([]byte, size)
	_, _ = rand.Read(noise)
	bed.Cluster.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: noise}, binaryData: {a: " + base64.StdEncoding.EncodeToString(noise) + "}}")
}

func fillStorage(share float64) func(*scene) func() {
	return func(s *scene) func() {
		bed := s.startSmall("")
		putNoise(bed, 900<<10)
		watcher := s.scraped(bed.Start("watcher", "--resources=configmaps"))
		Eventually(s.t, func() error { return Equal("the noise is stored", watcher.Value(usedBytes) > 800<<10, true) })
		return s.scraped(bed.Start("watcher", "--resources=configmaps", fmt.Sprintf("--broker-storage=%.0f", watcher.Value(usedBytes)/share))).Terminate
	}
}

var faultsOfSmallInstalls = []fault{
	{"storage fills", []string{"StorageFilling"}, "75%", fillStorage(0.8)},
	{"storage is almost full", []string{"StorageAlmostFull"}, "90%", fillStorage(0.95)},
	{"an object does not fit", []string{"ObjectTooLarge", "ArchiveIncomplete"}, "configmaps/default/noise", func(s *scene) func() {
		bed := s.startSmall("max_payload: 256KB\n")
		putNoise(bed, 512<<10)
		s.scraped(bed.Start("archiver", "--git-url="+gittest.NewRemote(s.t), "--commit-interval=100ms"))
		return s.scraped(bed.Start("watcher", "--resources=configmaps")).Terminate
	}},
	{"a service may not read what it needs", []string{"PartitionUnowned"}, "greeter works on only 0 of 16", func(s *scene) func() {
		bed := s.startSmall("")
		s.scraped(bed.Start("watcher", "--resources=nodes", "--grant=greeter=nodes"))
		return s.scraped(bed.Start("greeter")).Terminate
	}},
	{"work is old", []string{"BacklogOld"}, "annotator has work that is", func(s *scene) func() {
		bed := s.startSmall("")
		// No real watcher can be made to have seen a change an hour ago.
		system, err := bed.Cluster.Client.CoreV1().Namespaces().Get(s.t.Context(), "kube-system", metav1.GetOptions{})
		Must(s.t, err)
		watcher := streamtest.NewWatcherOf(s.t, string(system.UID), bed.Broker.Login("watcher"), stream.Settings{Partitions: 16, History: 10})
		watcher.Sync("nodes")
		silent := bed.Cluster.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch {
				_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that its client has left.
				<-r.Context().Done()
			}
			return r.Method == http.MethodPatch
		})
		annotator := s.scraped(bed.Start("annotator", "--master="+silent, "--reconcile-timeout=1h"))
		annotator.AwaitValue(16, "switchyard_partitions_owned")
		msg := watcher.Message(event.Event{
			Key: event.Key{Resource: "nodes", Name: "a"}, Change: event.Upsert, UID: "u", ResourceVersion: "1",
			Object: []byte(`{"status": {"addresses": [{"type": "ExternalIP", "address": "203.0.113.1"}]}}`),
		})
		msg.Header.Set(event.HeaderObserved, time.Now().Add(-time.Hour).Format(time.RFC3339))
		watcher.Store(msg)
		return annotator.Kill
	}},
}
