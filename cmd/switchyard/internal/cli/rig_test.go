package cli_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/cli"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/brokertest"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

const (
	things event.Resource = "things.example.com"
	// links are read through a view, and each wakes the host that it names.
	links event.Resource = "links.example.com"
	hosts event.Resource = "hosts.example.com"

	alpha = brokertest.Service
)

var (
	thingStatus = event.ResourceStatus{Kind: "Thing", Names: []string{"th", "thing", "things"}, Namespaced: true, Synced: true}
	linkStatus  = event.ResourceStatus{Kind: "Link", Names: []string{"link", "links"}, Namespaced: true, Synced: true}
)

type thing struct {
	Version int    `json:"version"`
	Host    string `json:"host,omitempty"`
	Type    string `json:"type,omitempty"`
}

func key(name string) event.Key { return event.Key{Resource: things, Namespace: "default", Name: name} }

// rig is a real broker under the shipped accounts, on which the test plays the watcher.
type rig struct {
	t        *testing.T
	broker   *brokertest.Broker
	watcher  *streamtest.Watcher
	operator stream.Options
	target   *target
}

func newRig(t *testing.T, nodes, partitions int) *rig {
	t.Parallel()
	r := &rig{t: t, broker: brokertest.Start(t, nodes), target: &target{versions: map[string]int{}, calls: map[string]int{}, failing: map[string]error{}}}
	r.operator = r.broker.As(access.Operator)
	r.newWatcher(partitions)
	return r
}

func (r *rig) newWatcher(partitions int) {
	r.watcher = streamtest.NewWatcher(r.t, r.broker.As("watcher"), stream.Settings{Partitions: partitions, History: 10})
	r.watcher.Announce(thingStatus, things)
	r.watcher.Announce(linkStatus, links)
}

// lead has the watcher hold its lease and answer the roll, without which no status is healthy.
func (r *rig) lead() {
	member := lease.NewMember(r.watcher.Conn, lease.Config{
		Group: stream.WatcherGroup, Partitions: 1, Duration: time.Minute, NoLostOwners: true, Log: zap.NewNop(), Health: health.NewBoard(zap.NewNop()),
	})
	stop, err := stream.AnswerRollCalls(r.watcher.Conn, stream.WatcherGroup, func() protocol.Report { return protocol.Report{Replica: member.ID(), Version: app.Version()} })
	must(r.t, err)
	r.t.Cleanup(stop)
	member.Accept()
	var running sync.WaitGroup
	running.Go(func() { _ = member.Run(r.t.Context(), func(held context.Context, _ int) { <-held.Done() }) }) // The status shows whether it leads.
	r.t.Cleanup(running.Wait)
	r.await("status", "(1 running)", "1 yes")
}

func (r *rig) publish(change event.Change, key event.Key, value thing) {
	r.t.Helper()
	object, _ := json.Marshal(value)
	r.watcher.Publish(event.Event{Key: key, Change: change, UID: "uid", ResourceVersion: fmt.Sprint(value.Version), Object: object})
}

func (r *rig) put(name string, version int) {
	r.t.Helper()
	r.publish(event.Upsert, key(name), thing{Version: version})
}

type result struct {
	code           int
	stdout, stderr string
}

func run(ctx context.Context, args ...string) result {
	var stdout, stderr strings.Builder
	code := cli.Run(ctx, args, &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

func login(options stream.Options) []string {
	return []string{"--nats-url", options.URL, "--nats-password-file", options.PasswordFile}
}

func (r *rig) try(args ...string) result {
	return run(r.t.Context(), append(args, login(r.operator)...)...)
}

// do returns the output of a command that must succeed.
func (r *rig) do(args ...string) string {
	r.t.Helper()
	got := r.try(args...)
	if got.code != 0 || got.stderr != "" {
		r.t.Fatalf("%q: %+v", args, got)
	}
	return got.stdout
}

// await waits until a command prints all of the texts, with runs of spaces as one.
func (r *rig) await(command string, texts ...string) {
	r.t.Helper()
	streamtest.Eventually(r.t, func() error {
		got := r.try(strings.Fields(command)...)
		return has(got.stdout+got.stderr, texts...)
	})
}

func has(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			return fmt.Errorf("want %q in:\n%s", text, output)
		}
	}
	return nil
}

func expect(t *testing.T, output string, texts ...string) {
	t.Helper()
	if err := has(output, texts...); err != nil {
		t.Error(err)
	}
}

func expectRefusal(t *testing.T, got result, code int, texts ...string) {
	t.Helper()
	if got.code != code || strings.Count(got.stderr, "\n") != 1 {
		t.Errorf("want exit code %d and one line, got %+v", code, got)
	}
	expect(t, got.stderr, texts...)
}

func decoded[T any](r *rig, args ...string) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.do(append(args, "-o", "json")...)), &value); err != nil {
		r.t.Fatal(err)
	}
	return value
}

// progress returns what explain says of an object that has one key in one service.
func (r *rig) progress(object string) fleet.KeyProgress {
	r.t.Helper()
	x := decoded[fleet.Explanation](r, "explain", object)
	if len(x.Services) != 1 || len(x.Services[0].Keys) != 1 {
		r.t.Fatalf("want one key, got %+v", x)
	}
	return x.Services[0].Keys[0]
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// target is what the test service keeps in step: each thing's version, by name.
type target struct {
	// before, if it is set, runs first in each reconcile.
	before func(event.Key)
	// tasks counts the running background tasks.
	tasks, sweeps atomic.Int32
	down          atomic.Bool

	mu       sync.Mutex
	versions map[string]int
	calls    map[string]int
	failing  map[string]error
}

func (g *target) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func (g *target) fail(name string, err error) { g.locked(func() { g.failing[name] = err }) }

func (g *target) callsOf(name string) (calls int) {
	g.locked(func() { calls = g.calls[name] })
	return calls
}

func (g *target) snapshot() (calls map[string]int) {
	g.locked(func() { calls = maps.Clone(g.calls) })
	return calls
}

func (r *rig) awaitCalls(name string, want int) {
	r.t.Helper()
	streamtest.Eventually(r.t, func() error { return equal("calls of "+name, r.target.callsOf(name), want) })
}

func (r *rig) awaitVersions(want map[string]int) {
	r.t.Helper()
	streamtest.Eventually(r.t, func() (err error) {
		r.target.locked(func() { err = equal("target", fmt.Sprint(r.target.versions), fmt.Sprint(want)) })
		return err
	})
}

func (r *rig) setup(runtime *reconcile.Runtime) reconcile.Func {
	g, source := r.target, reconcile.Watch[thing](runtime, things)
	reconcile.NewView(runtime, links, func(link *thing) []event.Key { return []event.Key{{Resource: hosts, Name: link.Host}} })
	runtime.Go(func(ctx context.Context) {
		g.tasks.Add(1)
		defer g.tasks.Add(-1)
		<-ctx.Done()
	})
	runtime.ReadyWhen("target", func(context.Context) error {
		if g.down.Load() {
			return errors.New("down for maintenance")
		}
		return nil
	})
	return func(_ context.Context, key event.Key) error {
		if g.before != nil {
			g.before(key)
		}
		object, err := source.Get(key)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.calls[key.Name]++
		switch err = errors.Join(err, g.failing[key.Name]); {
		case err != nil, runtime.DryRun():
		case object.State == reconcile.Absent:
			delete(g.versions, key.Name)
		case object.State == reconcile.Present:
			if object.Value.Version < g.versions[key.Name] {
				r.t.Errorf("%s went back to version %d", key, object.Value.Version)
			}
			g.versions[key.Name] = object.Value.Version
		}
		return err
	}
}

type replica struct {
	metrics prometheus.Gatherer
	// address serves the probes.
	address string
	link    *brokertest.Link
	// stop is a SIGTERM. It returns when the replica has exited.
	stop func()
}

// option changes a replica, by a flag or else on its runtime.
type option struct {
	flag    string
	declare func(*reconcile.Runtime)
}

var (
	dryRun      = option{flag: "--dry-run"}
	shortLease  = option{flag: "--lease-duration=2s"}
	fastRetries = option{declare: func(runtime *reconcile.Runtime) { runtime.Backoff(time.Millisecond, 20*time.Millisecond) }}
)

func (r *rig) sweeping() option {
	return option{declare: func(runtime *reconcile.Runtime) {
		runtime.Sweep(reconcile.Sweep{Period: time.Hour, List: func(context.Context) ([]event.Key, error) {
			r.target.sweeps.Add(1)
			return nil, nil
		}})
	}}
}

// start runs a replica on which, by default, only a trigger causes a second attempt.
func (r *rig) start(options ...option) *replica {
	r.t.Helper()
	p, log := &replica{link: r.broker.Link()}, &addressLog{Writer: r.t.Output(), address: make(chan string, 1)}
	args := append(login(r.broker.Over(p.link, alpha)), "--nats-user="+alpha, "--workers=4", "--reconcile-timeout=1h", "--lease-duration=1m", "--http-addr=127.0.0.1:0", "--log-format=json")
	for _, o := range options {
		args = append(args, strings.Fields(o.flag)...)
	}
	r.seedLeases(slices.Contains(args, dryRun.flag))
	service := reconcile.Service{Name: alpha, Hooks: reconcile.Hooks{LogOutput: func() (io.Writer, error) { return log, nil }}}
	service.Setup = func(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
		p.metrics = runtime.Metrics().(prometheus.Gatherer)
		runtime.Backoff(time.Hour, time.Hour)
		for _, o := range options {
			if o.declare != nil {
				o.declare(runtime)
			}
		}
		return r.setup(runtime), nil
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer close(log.address)
		if code := reconcile.Run(ctx, service, args...); code != 0 {
			r.t.Errorf("the replica exited with %d", code)
		}
	})
	p.address = <-log.address
	p.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(func() {
		p.link.Resume()
		p.stop()
	})
	return p
}

func (r *rig) gauge(p *replica, name string) float64 {
	r.t.Helper()
	families, err := p.metrics.Gather()
	must(r.t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	r.t.Fatalf("there is no metric %s", name)
	return 0
}

func (r *rig) awaitGauge(p *replica, name string, want float64) {
	r.t.Helper()
	streamtest.Eventually(r.t, func() error { return equal(name, r.gauge(p, name), want) })
}

func (r *rig) awaitProbe(p *replica, want string) {
	r.t.Helper()
	streamtest.Eventually(r.t, func() error {
		response, err := http.Get("http://" + p.address + "/readyz")
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return errors.Join(err, equal("probe", strings.TrimSpace(string(body)), cmp.Or(want, "ok")))
	})
}

// addressLog picks the probes' address out of a replica's log.
type addressLog struct {
	io.Writer
	address chan string
}

func (l *addressLog) Write(line []byte) (int, error) {
	var entry struct{ HTTPAddr string }
	if json.Unmarshal(line, &entry) == nil && entry.HTTPAddr != "" {
		l.address <- entry.HTTPAddr
	}
	return l.Writer.Write(line)
}

// seedLeases spares a group's first replica the wait for leases that the broker might have lost.
func (r *rig) seedLeases(dryRun bool) {
	r.t.Helper()
	group, err := stream.ServiceGroup(alpha, dryRun)
	must(r.t, err)
	table := struct {
		Members []struct{} `json:"members"`
	}{}
	if _, err := stream.Put(r.t.Context(), r.watcher.Conn, group.LeasePrefix()+"table", table, 0, 0); !errors.Is(err, stream.ErrConflict) {
		must(r.t, err)
	}
}
