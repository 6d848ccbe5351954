package chaos_test

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/relay"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	watcher    = "watcher"
	annotator  = "annotator"
	archiver   = "archiver"
	aviSync    = "avi-sync"
	calicoSync = "calico-sync"
	actuator   = "machine-actuator"
	witness    = "witness"

	// standing replicas of each service run between faults. The others run only during one.
	standing = 2
	spare    = 2
	// released is a program of the last release.
	released = 3
	// narrow is a watcher that leaves the workload's namespace out.
	narrow = 4
)

// replica is a place for one process, with its own links to the brokers.
type replica struct {
	// Replica is nil until the first start. A fault holds the lock of that name to use it.
	*service.Replica
	options service.Options
	links   []*relay.Relay
}

func programOf(service string) string {
	if service == witness {
		return "chaos-witness"
	}
	return service
}

func (r *rig) startServices() {
	r.file("password", password)
	identity, err := age.GenerateX25519Identity()
	Must(r.t, err)
	sweep := []string{"--sweep-period=" + r.sweepPeriod.String()}
	args := map[string][]string{
		watcher: append([]string{
			"--resources=nodes,pods,services,endpointslices,ingresses,ingressclasses,configmaps,secrets,switchyard,namespaces,customresourcedefinitions",
			fmt.Sprint("--partitions=", *partitions),
			"--age-recipients=" + identity.Recipient().String(), "--hmac-key-file=" + r.file("hmac.key", strings.Repeat("5a", 32)),
		}, r.watcherArgs...),
		archiver: {
			"--git-url=" + r.git.Remote, "--git-username=" + gittest.Username,
			"--git-password-file=" + r.file("git-password", gittest.Password),
			// They are most of what each sweep would render.
			"--exclude-object=customresourcedefinition:gateways.gateway.networking.k8s.io,customresourcedefinition:httproutes.gateway.networking.k8s.io",
			"--commit-interval=1.5s", fmt.Sprint("--resync-interval=", r.sweepPeriod.Seconds()),
		},
		aviSync:    sweep,
		calicoSync: append([]string{"--create-nodes", "--leak-grace-period=5s"}, sweep...),
		actuator:   append([]string{"--settle-time=15s", "--delete-orphans", "--orphan-min-age=30s"}, sweep...),
		witness:    {"--journal=" + r.file("witness.journal", ""), "--workers=16"},
	}
	// The last release knows neither grants nor resources that may be missing.
	old, comers := maps.Clone(args), []string{"widgets", "gatewayclasses", "gateways", "httproutes"}
	old[watcher] = append(slices.Clone(args[watcher]), "--resources="+strings.Join(comers, ","))
	args[watcher] = append(args[watcher], "--resources="+strings.Join(comers, "?,")+"?", "--grant=witness=configmaps")
	for _, name := range r.services {
		r.admit(name)
		for range standing + 1 {
			r.addReplica(name, args[name]...)
		}
		r.addReplica(name, old[name]...)
		r.replicas[name][released].options.BinDir = filepath.Join(r.bin, "released", "bin")
	}
	r.addReplica(watcher, append(args[watcher], "--exclude-namespaces="+namespace)...)
	for _, p := range r.standing(r.services...) {
		Must(r.t, r.start(p))
	}
}

func (r *rig) kubeconfigOf(service string) string { return filepath.Join(r.dir, service+".kubeconfig") }

// admit gives a shipped service its shipped account and roles.
func (r *rig) admit(service string) {
	if service == witness {
		return
	}
	manifests, err := shipped.Render(shipped.Everything)
	Must(r.t, err)
	Must(r.t, manifests.Install(r.t.Context(), r.client, service))
	_, err = shipped.Login(r.t.Context(), r.Cluster.RESTConfig(), service, r.kubeconfigOf(service))
	Must(r.t, err)
}

func (r *rig) addReplica(name string, args ...string) {
	p := &replica{options: service.Options{
		Program: programOf(name), Name: fmt.Sprint(name, "-", len(r.replicas[name])), Dir: r.dir, BinDir: r.mutated[name], Args: slices.Clone(args),
	}}
	if name == archiver {
		p.options.Args = append(p.options.Args, "--local-dir="+filepath.Join(r.dir, "clones", p.options.Name))
	}
	var urls []string
	for url := range strings.SplitSeq(r.Broker.URL(), ",") {
		link := r.relayTo(strings.TrimPrefix(url, "nats://"))
		p.links, urls = append(p.links, link), append(urls, "nats://"+link.Addr())
	}
	p.options.Env = append(r.Env(), r.login(name, strings.Join(urls, ","))...)
	// A score of processes share the cores, and idle threads that spin would starve them.
	p.options.Env = append(p.options.Env, "GOMAXPROCS=1", "KUBECONFIG="+r.kubeconfigOf(name))
	r.replicas[name] = append(r.replicas[name], p)
	r.t.Cleanup(func() {
		if p.Replica != nil {
			p.Close()
		}
	})
}

func (r *rig) standing(services ...string) (all []*replica) {
	for _, name := range services {
		all = append(all, r.replicas[name][:standing]...)
	}
	return all
}

// start returns once the process answers, and so can take a SIGTERM.
func (r *rig) start(p *replica) (err error) {
	if p.Replica == nil {
		p.Replica, err = service.Start(p.options)
	} else {
		err = p.Restart()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return p.WaitUntil(ctx, probe.OK("http://"+p.Addr+"/healthz"))
}

// stop fails unless the process was running, and exits with 0.
func (r *rig) stop(p *replica) error {
	if err := p.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return p.Stop(ctx)
}
