// Package brokertest runs real NATS servers inside a test, with the shipped
// accounts and permissions, so that every test also checks those.
package brokertest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
)

// The services that have accounts.
const (
	Service = "alpha"
	Other   = "beta"
)

const password = "not-secret"

// Broker is one server or a cluster.
type Broker struct {
	t      testing.TB
	dir    string
	config string
	// routes forward to the servers' cluster ports, which change at each start.
	routes []*Link

	mu      sync.Mutex
	servers []*server.Server
	links   atomic.Int32
}

// Start runs a broker of that many nodes until the test ends.
func Start(t testing.TB, nodes int) *Broker {
	t.Helper()
	accounts, err := access.Config(access.Passwords{Operator: password, Watcher: password, Viewer: password, Services: map[string]string{Service: password, Other: password}})
	if err != nil {
		t.Fatal(err)
	}
	b := &Broker{t: t, dir: t.TempDir(), config: accounts + "max_payload: 8MB\n", servers: make([]*server.Server, nodes)}
	b.write("password", password)
	for node := 0; nodes > 1 && node < nodes; node++ {
		b.routes = append(b.routes, newLink(t, func() net.Addr {
			if s := b.server(node); s != nil {
				return s.ClusterAddr()
			}
			return nil
		}))
	}
	t.Cleanup(b.Stop)
	b.Restart()
	return b
}

func (b *Broker) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.t.Fatal(err)
	}
	return path
}

func (b *Broker) server(node int) *server.Server {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.servers[node]
}

// Restart starts the nodes that are stopped, on the data that they had.
func (b *Broker) Restart() {
	b.t.Helper()
	for node := range b.servers {
		if b.server(node) == nil {
			b.startNode(node)
		}
	}
}

func (b *Broker) startNode(node int) {
	b.t.Helper()
	config := fmt.Sprintf("%sserver_name: n%d\nlisten: \"127.0.0.1:-1\"\njetstream: {store_dir: %q}\n", b.config, node, filepath.Join(b.dir, "data", fmt.Sprint(node)))
	if len(b.routes) > 0 {
		var routes []string
		for _, route := range b.routes {
			routes = append(routes, fmt.Sprintf("%q", route.URL()))
		}
		config += fmt.Sprintf("cluster: {name: test, listen: \"127.0.0.1:-1\", no_advertise: true, routes: [%s]}\n", strings.Join(routes, ","))
	}
	options, err := server.ProcessConfigFile(b.write("server.conf", config))
	if err != nil {
		b.t.Fatal(err)
	}
	options.NoSigs, options.NoLog = true, true
	s, err := server.NewServer(options)
	if err != nil {
		b.t.Fatal(err)
	}
	s.Start()
	streamtest.Eventually(b.t, func() error {
		if s.Addr() == nil || (len(b.routes) > 0 && s.ClusterAddr() == nil) {
			return errors.New("the server is not listening")
		}
		return nil
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.servers[node] = s
}

// Stop stops every node.
func (b *Broker) Stop() {
	for node := range b.servers {
		b.StopNode(node)
	}
}

// StopNode stops one node, if it runs.
func (b *Broker) StopNode(node int) {
	b.mu.Lock()
	s := b.servers[node]
	b.servers[node] = nil
	b.mu.Unlock()
	if s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Wipe restarts the broker without its data.
func (b *Broker) Wipe() {
	b.t.Helper()
	b.Stop()
	if err := os.RemoveAll(filepath.Join(b.dir, "data")); err != nil {
		b.t.Fatal(err)
	}
	b.Restart()
}

// Backup restarts the broker and returns a function that restarts it on the
// data as of now, as if a power cut had lost all later writes.
func (b *Broker) Backup() (rollBack func()) {
	b.t.Helper()
	data, backup := filepath.Join(b.dir, "data"), filepath.Join(b.t.TempDir(), "data")
	replace := func(to, from string) {
		b.Stop()
		if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
			b.t.Fatal(err)
		}
		b.Restart()
	}
	replace(backup, data)
	return func() { replace(data, backup) }
}

// Link returns a way to the broker for one client. Links lead to the nodes in
// turn, and on to the next while one is stopped.
func (b *Broker) Link() *Link {
	first := int(b.links.Add(1))
	return newLink(b.t, func() net.Addr {
		for i := range b.servers {
			if s := b.server((first + i) % len(b.servers)); s != nil {
				return s.Addr()
			}
		}
		return nil
	})
}

// As returns the options with which a user connects over a link of its own.
func (b *Broker) As(user string) stream.Options { return b.Over(b.Link(), user) }

// Over returns the options with which a user connects over the link.
func (b *Broker) Over(link *Link, user string) stream.Options {
	return stream.Options{URL: link.URL(), User: user, PasswordFile: filepath.Join(b.dir, "password")}
}

// Raw returns a plain client that closes when the test ends.
func (b *Broker) Raw(user string, options ...nats.Option) *nats.Conn {
	b.t.Helper()
	conn, err := nats.Connect(b.Link().URL(), append(options, nats.UserInfo(user, password), nats.CustomInboxPrefix(stream.InboxPrefix(user)))...)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(conn.Close)
	return conn
}
