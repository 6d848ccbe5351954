// Package guest stands in for the operating system of a worker: it reads
// cloud-init user data, joins a real API server as kubeadm would, and then
// keeps a Node and its Pods as a kubelet would. It runs no containers, and
// connects to loopback addresses only.
package guest

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/netip"
	"sync"
)

const defaultKubeletVersion = "v1.37.2"

// Options configures Run.
type Options struct {
	// UserData is a #cloud-config document that runs kubeadm join.
	UserData []byte
	// KubeletVersion is what the Node reports. Unset, it is v1.37.2.
	KubeletVersion string
	// Address is the Node's InternalIP. Unset, it follows from the Node's name.
	Address netip.Addr
	// Log gets a line for each step, never the token. Unset, Run is silent.
	Log *log.Logger
	// State, if set, makes a Run after a successful join a reboot.
	State *State
}

// State is a guest's disk. The zero value is one that has never joined. It
// serves one Run at a time.
type State struct {
	identity *identity
}

// identity is what a kubelet's kubeconfig holds.
type identity struct {
	cluster     cluster
	certificate tls.Certificate
}

// cluster is an API server and the authorities that vouch for it.
type cluster struct {
	server string
	roots  *x509.CertPool
}

type guest struct {
	join           joinSettings
	kubeletVersion string
	address        netip.Addr
	log            *log.Logger
}

// Run joins the cluster and serves as its Node until ctx ends, and then returns
// nil. It returns an error only for what no retry can mend, such as malformed
// user data or an authority that matches no pin.
func Run(ctx context.Context, opts Options) error {
	join, err := parseUserData(opts.UserData)
	if err != nil {
		return fmt.Errorf("user data: %w", err)
	}
	g := &guest{
		join:           join,
		kubeletVersion: cmp.Or(opts.KubeletVersion, defaultKubeletVersion),
		address:        cmp.Or(opts.Address, addressFor(join.nodeName)),
		log:            cmp.Or(opts.Log, log.New(io.Discard, "", 0)),
	}
	if err := g.run(ctx, cmp.Or(opts.State, &State{})); ctx.Err() == nil {
		return err
	}
	return nil
}

func (g *guest) run(ctx context.Context, state *State) error {
	if state.identity == nil {
		found, err := g.discover(ctx)
		if err != nil {
			return err
		}
		certificate, err := g.obtainCertificate(ctx, found)
		if err != nil {
			return err
		}
		state.identity = &identity{cluster: found, certificate: certificate}
	}

	api, err := connect(state.identity.cluster.server, &tls.Config{
		RootCAs:      state.identity.cluster.roots,
		Certificates: []tls.Certificate{state.identity.certificate},
	}, "")
	if err != nil {
		return err
	}
	defer api.close()
	if err := g.retry(ctx, "register the Node", func() error { return g.register(ctx, api) }); err != nil {
		return err
	}
	g.report("registered")

	var loops sync.WaitGroup
	loops.Go(func() { g.heartbeat(ctx, api) })
	loops.Go(func() { g.runPods(ctx, api) })
	loops.Wait()
	return nil
}

// report names the Node, because many guests may share a logger.
func (g *guest) report(message string) { g.log.Print(g.join.nodeName, ": ", message) }
