package chaos_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/relay"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	password = "not-secret"
	// patience bounds a wait that only a bug makes long.
	patience = 5 * time.Minute
	// storeLimit is the size of each broker's disk.
	storeLimit = 16 << 20
)

// setup says what to run.
type setup struct {
	services    []string
	brokers     int
	sweepPeriod time.Duration
	// idleLimit is how long a system that says it has caught up may still be wrong.
	idleLimit time.Duration
	// mutated holds, by service, a directory with another build of its program.
	mutated map[string]string
	// watcherArgs are added to the usual ones.
	watcherArgs []string
}

// rig is the system under test, and the instruments on its targets.
type rig struct {
	setup
	*infra.Infra
	t        *testing.T
	dir, bin string

	client           *kubernetes.Clientset
	dynamic          *dynamic.DynamicClient
	js               jetstream.JetStream
	calico, kubeEtcd *clientv3.Client
	git              *gittest.Server
	archive          string

	replicas map[string][]*replica
	// routes holds the relay by which one broker dials another.
	routes  map[[2]int]*relay.Relay
	history history
	// locks keep two faults off one part, and outages holds the state of the simulators.
	locks, outages sync.Map
	// tenants holds, by Node, the Pod that a drain must evict.
	tenants sync.Map
	// workload is for the fault that undoes its changes.
	workload *workload
}

func newRig(t *testing.T, s setup) *rig {
	r := &rig{setup: s, t: t, dir: t.TempDir(), replicas: map[string][]*replica{}, routes: map[[2]int]*relay.Relay{}}
	if *outDir != "" {
		r.dir = filepath.Join(*outDir, t.Name())
		Must(t, os.RemoveAll(r.dir))
	}
	var err error
	r.bin, err = infra.FindBinDir()
	Must(t, err)
	r.Infra, err = infra.Start(t.Context(), infra.Options{Dir: r.dir, NoBroker: true})
	Must(t, err)
	t.Cleanup(r.Stop)
	config := r.Cluster.RESTConfig()
	r.client, r.dynamic = kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	r.calico, r.kubeEtcd = r.etcdClient(r.CalicoEtcd), r.etcdClient(r.Cluster.Etcd)
	r.startBroker()
	t.Cleanup(func() {
		if t.Failed() && r.brokers > 1 {
			r.examineBrokers()
		}
	})
	r.archive = filepath.Join(r.dir, "archive.git")
	gittest.Run(t, ".", "init", "--bare", "--initial-branch=main", r.archive)
	r.git = gittest.Serve(t, r.archive, httptest.NewServer)
	r.record()
	r.startServices()
	return r
}

func (r *rig) startBroker() {
	passwords := access.Passwords{Operator: password, Watcher: password, Services: map[string]string{}}
	for _, name := range r.consumers() {
		passwords.Services[name] = password
	}
	accounts, err := access.Config(passwords)
	Must(r.t, err)
	r.Broker, err = infra.StartBroker(r.t.Context(), infra.BrokerOptions{
		Dir: r.dir, Nodes: r.brokers, ExtraConfig: fmt.Sprintf("%s\njetstream { max_file_store: %d }", accounts, storeLimit),
		Detour: func(from, to int, route string) (string, error) {
			r.routes[[2]int{from, to}] = r.relayTo(route)
			return r.routes[[2]int{from, to}].Addr(), nil
		},
	})
	Must(r.t, err)
	conn, err := nats.Connect(r.Broker.URL(), nats.UserInfo(access.Operator, password),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1))
	Must(r.t, err)
	r.t.Cleanup(conn.Close)
	r.js, err = jetstream.New(conn)
	Must(r.t, err)
}

func (r *rig) relayTo(address string) *relay.Relay {
	link, err := relay.Start(address)
	Must(r.t, err)
	r.t.Cleanup(link.Close)
	return link
}

func (r *rig) etcdClient(etcd *infra.Etcd) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.URL()}})
	Must(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (r *rig) runs(service string) bool { return slices.Contains(r.services, service) }

func (r *rig) consumers() []string {
	return slices.DeleteFunc(slices.Clone(r.services), func(name string) bool { return name == watcher })
}

func (r *rig) file(name, content string) string {
	return gittest.WriteFile(r.t, filepath.Join(r.dir, name), content)
}

func (r *rig) login(user, url string) []string {
	return []string{"NATS_URL=" + url, "NATS_USER=" + user, "NATS_PASSWORD_FILE=" + filepath.Join(r.dir, "password")}
}

// operate runs the operator's tool, and returns its output.
func (r *rig) operate(ctx context.Context, args ...string) ([]byte, error) {
	var complaint strings.Builder
	command := exec.CommandContext(ctx, filepath.Join(r.bin, "switchyard"), args...)
	command.Env, command.Stderr = r.login(access.Operator, r.Broker.URL()), &complaint
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("switchyard %s: %w: %s", strings.Join(args, " "), err, &complaint)
	}
	return out, nil
}

// await calls try until it returns nil. Unlike Eventually it suits any goroutine.
func (r *rig) await(try func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
		err := try(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (r *rig) logf(format string, args ...any) {
	_, _ = fmt.Fprintln(r.t.Output(), time.Now().Format(check.Clock), fmt.Sprintf(format, args...))
}
