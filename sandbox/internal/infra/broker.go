package infra

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/port"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

// BrokerOptions configures StartBroker.
type BrokerOptions struct {
	// Dir receives the stores and the logs. It is required.
	Dir string
	// BinDir holds the programs. Unset, it is FindBinDir.
	BinDir string
	// Nodes is the number of servers, 1 or 3. Unset, it is 1.
	Nodes int
	// ExtraConfig is appended to the configuration file of every server. Unset,
	// the broker asks for no credentials.
	ExtraConfig string
	// Env holds KEY=value pairs for every server.
	Env []string
	// Detour, if set, returns the address at which one server of a cluster dials
	// another's route port. The servers then tell neither each other nor their
	// clients of any other way.
	Detour func(from, to int, route string) (string, error)
}

// Broker is NATS with JetStream, as one server or a cluster.
type Broker struct {
	// Nodes are the servers, named nats-1, nats-2 and so on. Each keeps its
	// addresses and its store across a restart.
	Nodes []*proc.Process

	members []member
	ports   port.Set
}

// member is what identifies one server of a broker.
type member struct {
	name                   string
	client, monitor, route netip.AddrPort
	dir                    string
}

// StartBroker starts an empty broker and waits until it is ready. ctx bounds
// only the start.
func StartBroker(ctx context.Context, opts BrokerOptions) (*Broker, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	b := &Broker{}
	if err := b.start(ctx, opts); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

// URL returns the client URLs, separated by commas, in the order of Nodes.
func (b *Broker) URL() string {
	urls := make([]string, len(b.members))
	for i, m := range b.members {
		urls[i] = "nats://" + m.client.String()
	}
	return strings.Join(urls, ",")
}

// MonitorURL returns the base URL of the monitoring endpoints of Nodes[node].
func (b *Broker) MonitorURL(node int) string {
	return "http://" + b.members[node].monitor.String()
}

// WaitReady waits until every server is healthy and a stream can be placed on
// all of them. It fails if a server is not running.
func (b *Broker) WaitReady(ctx context.Context) error {
	for i, node := range b.Nodes {
		if err := node.WaitUntil(ctx, probe.OK(b.MonitorURL(i)+"/healthz"), b.Nodes...); err != nil {
			return err
		}
	}
	if len(b.Nodes) == 1 {
		return nil
	}
	return b.Nodes[0].WaitUntil(ctx, b.checkFormed, b.Nodes...)
}

// Wipe kills every server, deletes the stores, starts the servers again on the
// same addresses and waits until they are ready.
func (b *Broker) Wipe(ctx context.Context) error {
	return b.restartAfter(ctx, func(m member) error { return emptyDir(m.storeDir()) })
}

// Snapshot copies the servers' stores into dir, as a power cut would leave them, and lets
// them go on. rollBack is Wipe, but with those stores in place of empty ones.
func (b *Broker) Snapshot(dir string) (rollBack func(context.Context) error, err error) {
	for _, node := range b.Nodes {
		node.Freeze()
		defer node.Thaw()
	}
	for _, m := range b.members {
		err = errors.Join(err, os.CopyFS(filepath.Join(dir, m.name), os.DirFS(m.storeDir())))
	}
	return func(ctx context.Context) error {
		return b.restartAfter(ctx, func(m member) error {
			return errors.Join(emptyDir(m.storeDir()), os.CopyFS(m.storeDir(), os.DirFS(filepath.Join(dir, m.name))))
		})
	}, err
}

func (b *Broker) restartAfter(ctx context.Context, change func(member) error) error {
	b.kill()
	for i, m := range b.members {
		if err := change(m); err != nil {
			return fmt.Errorf("the store of %s: %w", m.name, err)
		}
		if err := b.Nodes[i].Restart(); err != nil {
			return err
		}
	}
	return b.WaitReady(ctx)
}

// Stop kills every server and releases the ports.
func (b *Broker) Stop() {
	b.kill()
	b.ports.Release()
}

func (b *Broker) kill() {
	for _, node := range b.Nodes {
		node.Kill()
	}
}

func (b *Broker) start(ctx context.Context, opts BrokerOptions) error {
	if opts.Nodes != 0 && opts.Nodes != 1 && opts.Nodes != 3 {
		return fmt.Errorf("a broker has 1 or 3 nodes, not %d", opts.Nodes)
	}
	layout, err := NewLayout(opts.Dir, opts.BinDir)
	if err != nil {
		return err
	}
	for i := range max(opts.Nodes, 1) {
		if err := b.addMember(layout, fmt.Sprintf("nats-%d", i+1)); err != nil {
			return err
		}
	}
	for i, m := range b.members {
		cluster, err := b.clusterConfig(i, opts)
		if err != nil {
			return err
		}
		configFile := filepath.Join(m.dir, "nats.conf")
		if err := os.WriteFile(configFile, []byte(m.config()+cluster+opts.ExtraConfig+"\n"), 0o600); err != nil {
			return err
		}
		// JetStream is set by flags, which leaves its block free for ExtraConfig.
		spec := layout.Spec(m.name, "nats-server", "--config", configFile, "--jetstream", "--store_dir", m.storeDir())
		spec.Env = opts.Env
		node, err := proc.Start(spec)
		if err != nil {
			return err
		}
		b.Nodes = append(b.Nodes, node)
	}
	return b.WaitReady(ctx)
}

func (b *Broker) addMember(layout Layout, name string) error {
	dir, err := layout.dataDir(name)
	if err != nil {
		return err
	}
	m := member{name: name, dir: dir}
	for _, addr := range []*netip.AddrPort{&m.client, &m.monitor, &m.route} {
		if *addr, err = b.ports.Reserve(); err != nil {
			return err
		}
	}
	b.members = append(b.members, m)
	return nil
}

func (m member) config() string {
	return fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\nmax_payload: 8MB\n", m.name, m.client, m.monitor)
}

func (b *Broker) clusterConfig(self int, opts BrokerOptions) (_ string, err error) {
	if len(b.members) == 1 {
		return "", nil
	}
	var routes []string
	for i, peer := range b.members {
		if i == self {
			continue
		}
		route := peer.route.String()
		if opts.Detour != nil {
			if route, err = opts.Detour(self, i, route); err != nil {
				return "", err
			}
		}
		routes = append(routes, fmt.Sprintf(`"nats://%s"`, route))
	}
	var hidden string
	if opts.Detour != nil {
		// Servers gossip each other's route address whatever no_advertise says, so it is one where nothing listens.
		nowhere, err := b.ports.Reserve()
		if err != nil {
			return "", err
		}
		hidden = fmt.Sprintf("  no_advertise: true\n  advertise: %q\n", nowhere)
	}
	return fmt.Sprintf("cluster {\n  name: sandbox\n  listen: %q\n  routes: [%s]\n%s}\n", b.members[self].route, strings.Join(routes, ", "), hidden), nil
}

// checkFormed passes once the JetStream leader counts every peer as current.
// Health alone needs only a majority, which is too few for three replicas.
func (b *Broker) checkFormed(ctx context.Context) error {
	for i, m := range b.members {
		body, err := probe.Get(ctx, b.MonitorURL(i)+"/jsz")
		if err != nil {
			return err
		}
		var status struct {
			Meta struct {
				Leader string `json:"leader"`
				Peers  []struct {
					Current bool `json:"current"`
					Offline bool `json:"offline"`
				} `json:"replicas"`
			} `json:"meta_cluster"`
		}
		if err := json.Unmarshal(body, &status); err != nil {
			return fmt.Errorf("decode the JetStream status of %s: %w", m.name, err)
		}
		if status.Meta.Leader != m.name {
			continue
		}
		current := 1
		for _, peer := range status.Meta.Peers {
			if peer.Current && !peer.Offline {
				current++
			}
		}
		if current < len(b.members) {
			return fmt.Errorf("only %d of %d servers are current", current, len(b.members))
		}
		return nil
	}
	return errors.New("JetStream has no leader")
}

func (m member) storeDir() string { return filepath.Join(m.dir, "store") }
