// Package testbed runs Switchyard's programs for a test or a benchmark, as real
// processes on a real cluster and a broker with the shipped permissions.
package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
)

const (
	password = "not-secret"
	// patience bounds a wait that only a bug makes long.
	patience = 2 * time.Minute
)

var services = []string{"annotator", "archiver", "avi-sync", "calico-sync", "greeter", "machine-actuator"}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually calls try until it returns nil.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	began := time.Now()
	for err := try(); err != nil; err = try() {
		waited := time.Since(began)
		if waited > patience {
			t.Fatalf("still, after %v: %v", patience, err)
		}
		// A try may list a thousand Nodes, so a long wait leaves the CPU to other tests.
		time.Sleep(min(max(waited/5, 20*time.Millisecond), 200*time.Millisecond))
	}
}

// Equal returns an error that describes a difference, for use in Eventually.
func Equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// Each calls do for 0 to count-1, several at a time.
func Each(t testing.TB, count int, do func(i int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	Must(t, group.Wait())
}

// Cluster is a control plane with an administrator's clients.
type Cluster struct {
	*infra.Cluster
	Client  *kubernetes.Clientset
	Dynamic *dynamic.DynamicClient

	t        testing.TB
	accounts *accounts
}

// StartCluster gives the test a control plane of its own until it ends. See [ReuseClusters].
func StartCluster(t testing.TB, options infra.ClusterOptions) *Cluster {
	t.Helper()
	cluster := controlPlane(t, options)
	config := cluster.RESTConfig()
	return &Cluster{
		Cluster: cluster, Client: kubernetes.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config),
		t: t, accounts: &accounts{overlay: shipped.Base, byService: map[string]*account{}},
	}
}

// Broker is a broker with an operator's connection.
type Broker struct {
	*infra.Broker
	Conn *stream.Conn
	// Dir holds its stores and logs.
	Dir string

	t            testing.TB
	passwordFile string
}

// StartBroker runs a broker of one or three nodes until the test ends.
func StartBroker(t testing.TB, nodes int, extraConfig string) *Broker {
	t.Helper()
	passwords := access.Passwords{Operator: password, Watcher: password, Viewer: password, Services: map[string]string{}}
	for _, name := range services {
		passwords.Services[name] = password
	}
	accounts, err := access.Config(passwords)
	Must(t, err)
	dir := t.TempDir()
	broker, err := infra.StartBroker(t.Context(), infra.BrokerOptions{Dir: dir, Nodes: nodes, ExtraConfig: accounts + extraConfig})
	Must(t, err)
	t.Cleanup(broker.Stop)
	b := &Broker{Broker: broker, Dir: dir, t: t, passwordFile: filepath.Join(dir, "password")}
	Must(t, os.WriteFile(b.passwordFile, []byte(password), 0o600))
	b.Conn = streamtest.Connect(t, b.Login(access.Operator), access.Operator)
	return b
}

// Login returns the options with which a user logs in.
func (b *Broker) Login(user string) stream.Options {
	return stream.Options{URL: b.URL(), User: user, PasswordFile: b.passwordFile}
}

// JetStream returns a plain client of the operator's.
func (b *Broker) JetStream() jetstream.JetStream {
	b.t.Helper()
	conn, err := nats.Connect(b.URL(), nats.UserInfo(access.Operator, password))
	Must(b.t, err)
	b.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	Must(b.t, err)
	return js
}

// Env returns the variables with which a user logs in.
func (b *Broker) Env(user string) []string {
	env := []string{"NATS_URL=" + b.URL(), "NATS_USER=" + user, "NATS_PASSWORD_FILE=" + b.passwordFile}
	if user == string(stream.WatcherGroup) {
		env = append(env, "SWITCHYARD_GRANT=greeter=configmaps")
	}
	return env
}

// Bed is a cluster and a broker.
type Bed struct {
	Cluster *Cluster
	Broker  *Broker

	t testing.TB
}

// New starts a cluster without controllers, and a broker.
func New(t testing.TB, brokerNodes int) *Bed {
	t.Helper()
	return On(t, StartCluster(t, infra.ClusterOptions{}), StartBroker(t, brokerNodes, ""))
}

// On joins parts that run already.
func On(t testing.TB, cluster *Cluster, broker *Broker) *Bed {
	return &Bed{Cluster: cluster, Broker: broker, t: t}
}

// Start launches a replica under its own broker account, and does not wait for it.
func (b *Bed) Start(program string, args ...string) *Replica {
	b.t.Helper()
	return b.Cluster.Launch(b.t, program, b.Broker.Env(program), args...)
}
