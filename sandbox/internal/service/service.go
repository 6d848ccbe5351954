// Package service runs one replica of a Switchyard service as a process, and
// reads its readiness and metrics.
package service

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/port"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

// Options configures Start.
type Options struct {
	// Program is the file name of the service in BinDir. It is required.
	Program string
	// Name tells replicas and their logs apart. Unset, it is Program.
	Name string
	// Dir receives the log, as logs/NAME.log. It is required.
	Dir string
	// BinDir holds the program. Unset, it is infra.FindBinDir.
	BinDir string
	// Args are passed after --http-addr.
	Args []string
	// Env holds KEY=value pairs such as NATS_URL. Ours are not inherited.
	Env []string
}

// Replica is a running service. It keeps its address across a restart.
type Replica struct {
	*proc.Process
	// Addr is the host and port of /healthz, /readyz and /metrics.
	Addr string

	ports port.Set
}

// Start starts a replica and returns without waiting for it to be ready.
func Start(opts Options) (*Replica, error) {
	layout, err := infra.NewLayout(opts.Dir, opts.BinDir)
	if err != nil {
		return nil, err
	}
	r := &Replica{}
	addr, err := r.ports.Reserve()
	if err != nil {
		return nil, err
	}
	r.Addr = addr.String()

	args := append([]string{"--http-addr", r.Addr}, opts.Args...)
	spec := layout.Spec(cmp.Or(opts.Name, opts.Program), opts.Program, args...)
	spec.Env = opts.Env
	if r.Process, err = proc.Start(spec); err != nil {
		r.ports.Release()
		return nil, err
	}
	return r, nil
}

// WaitReady waits until /readyz answers 200. It fails at once if the process
// exits.
func (r *Replica) WaitReady(ctx context.Context) error {
	return r.WaitUntil(ctx, probe.OK(r.url("/readyz")))
}

// Readiness asks /readyz once. The text is the service's answer, or the reason
// that there was none.
func (r *Replica) Readiness() (ready bool, text string) {
	body, err := probe.Get(context.Background(), r.url("/readyz"))
	if refusal, ok := errors.AsType[*probe.StatusError](err); ok {
		return false, refusal.Body
	}
	if err != nil {
		return false, err.Error()
	}
	return true, strings.TrimSpace(string(body))
}

// Close kills the replica if it is running, and releases its port.
func (r *Replica) Close() {
	r.Kill()
	r.ports.Release()
}

func (r *Replica) url(path string) string { return "http://" + r.Addr + path }
