package infra

import (
	"context"
	"errors"
	"os"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/port"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

// EtcdOptions configures StartEtcd.
type EtcdOptions struct {
	// Dir receives the data and the log. It is required.
	Dir string
	// BinDir holds the programs. Unset, it is FindBinDir.
	BinDir string
	// TLSArgs, if set, add a second client endpoint that they secure.
	TLSArgs []string
	// Keep carries on with the data that Dir holds.
	Keep bool
}

// Etcd is a single etcd member that asks for no credentials and serves its JSON
// gateway.
type Etcd struct {
	// Server keeps its address and data across a restart.
	Server *proc.Process
	// TLSURL is the endpoint that EtcdOptions.TLSArgs secure.
	TLSURL string

	url, dataDir string
	ports        port.Set
}

// StartEtcd starts an empty etcd for Calico and waits until it is ready. ctx
// bounds only the start.
func StartEtcd(ctx context.Context, opts EtcdOptions) (*Etcd, error) {
	layout, err := NewLayout(opts.Dir, opts.BinDir)
	if err != nil {
		return nil, err
	}
	layout.keep = opts.Keep
	return startEtcd(ctx, layout, "calico-etcd", opts.TLSArgs...)
}

// URL returns the client endpoint.
func (e *Etcd) URL() string { return e.url }

// WaitReady waits until etcd serves linearizable reads.
func (e *Etcd) WaitReady(ctx context.Context) error {
	return e.Server.WaitUntil(ctx, probe.OK(e.url+"/readyz"))
}

// Snapshot copies etcd's data into dir. restore starts it again on that, so its revisions go back too.
func (e *Etcd) Snapshot(dir string) (restore func(context.Context) error, _ error) {
	e.Server.Freeze()
	defer e.Server.Thaw()
	return func(ctx context.Context) error {
		e.Server.Kill()
		if err := errors.Join(emptyDir(e.dataDir), os.CopyFS(e.dataDir, os.DirFS(dir)), e.Server.Restart()); err != nil {
			return err
		}
		return e.WaitReady(ctx)
	}, os.CopyFS(dir, os.DirFS(e.dataDir))
}

// Stop kills etcd and releases its ports.
func (e *Etcd) Stop() {
	if e.Server != nil {
		e.Server.Kill()
	}
	e.ports.Release()
}

func startEtcd(ctx context.Context, layout Layout, name string, tlsArgs ...string) (*Etcd, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	e := &Etcd{}
	if err := e.start(ctx, layout, name, tlsArgs); err != nil {
		e.Stop()
		return nil, err
	}
	return e, nil
}

func (e *Etcd) start(ctx context.Context, layout Layout, name string, tlsArgs []string) error {
	dataDir, err := layout.dataDir(name)
	if err != nil {
		return err
	}
	client, err := e.ports.Reserve()
	if err != nil {
		return err
	}
	peer, err := e.ports.Reserve()
	if err != nil {
		return err
	}
	e.url, e.dataDir = "http://"+client.String(), dataDir
	peerURL := "http://" + peer.String()
	listen := e.url
	if tlsArgs != nil {
		secure, err := e.ports.Reserve()
		if err != nil {
			return err
		}
		e.TLSURL = "https://" + secure.String()
		listen += "," + e.TLSURL
	}

	e.Server, err = proc.Start(layout.Spec(name, "etcd", append(tlsArgs,
		"--name="+name,
		"--data-dir="+dataDir,
		"--listen-client-urls="+listen,
		"--advertise-client-urls="+e.url,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster="+name+"="+peerURL,
		"--enable-grpc-gateway=true",
		"--log-level=warn",
		// Kubernetes at its limits outgrows the default of 2 GiB.
		"--quota-backend-bytes=8589934592",
		// The data must survive kill -9, but not the machine.
		"--unsafe-no-fsync",
		// Even a lone member waits out an election before it serves.
		"--heartbeat-interval=40",
		"--election-timeout=200",
	)...))
	if err != nil {
		return err
	}
	return e.WaitReady(ctx)
}
