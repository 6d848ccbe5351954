package main

import (
	"context"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/watcher"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/runner"
)

const (
	watcherName = "watcher"
	partitions  = 4
	// standing replicas of each program run between faults, and the spare only during one.
	standing = 2
	spare    = 2
	// shutdownLimit is what a program has after SIGTERM.
	shutdownLimit = 25 * time.Second
)

// replica is a place for one process after another.
type replica struct {
	*world
	program, name string
	// excluded are the namespaces that a watcher leaves out.
	excluded []string
	current  *process
}

// process is one run of a program.
type process struct {
	app.Process
	name   string
	link   *link
	signal context.CancelFunc
	exited chan struct{}
}

func (w *world) standing(programs ...string) (all []*replica) {
	for _, program := range programs {
		all = append(all, w.replicas[program][:standing]...)
	}
	return all
}

func (r *replica) start() {
	ctx, signal := context.WithCancel(context.Background())
	p := &process{name: r.name, link: r.newLink(), signal: signal, exited: make(chan struct{})}
	encoding := zapcore.EncoderConfig{TimeKey: "t", NameKey: "n", MessageKey: "m", EncodeTime: zapcore.TimeEncoderOfLayout(clockFormat), EncodeDuration: zapcore.StringDurationEncoder}
	alive := zap.LevelEnablerFunc(func(level zapcore.Level) bool { return level >= zap.InfoLevel && !p.link.dead })
	p.Process = app.New(zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), os.Stdout, alive)).Named(r.name))
	r.current = p
	p.Log.Info("Starting")
	run := r.newWatcher
	if r.program != watcherName {
		run = r.newService
	}
	program := run(p)
	go func() {
		defer close(p.exited)
		conn, err := stream.Connect(login(r.program, p.link), r.program, p.Log, p.Health)
		must(err)
		if program(ctx, conn); ctx.Err() == nil {
			r.found("%s exited unasked", r.name)
		}
		conn.Close()
		p.Health.Close()
	}()
}

func (r *replica) newWatcher(p *process) func(context.Context, *stream.Conn) {
	config := watcher.Config{
		Selection: watcher.Selection{Resources: []string{"*"}, ExcludedNamespaces: r.excluded},
		Streams:   stream.Settings{Partitions: partitions, History: 3}, TombstoneRetention: 30 * time.Second, LeaseDuration: lease.DefaultDuration,
	}
	for _, s := range r.services {
		for _, resource := range s.reads {
			config.Grants = append(config.Grants, s.name+"="+string(resource))
		}
	}
	w, err := watcher.New(config, &rest.Config{Host: "http://cluster.invalid", QPS: -1, WrapTransport: func(http.RoundTripper) http.RoundTripper { return r.api }}, p.Process)
	must(err)
	return func(ctx context.Context, conn *stream.Conn) { must(w.Run(ctx, conn)) }
}

func (r *replica) newService(p *process) func(context.Context, *stream.Conn) {
	engine, err := runner.New(runner.Config{Process: p.Process, Service: r.program, Workers: 8, Timeout: time.Minute, LeaseDuration: lease.DefaultDuration})
	must(err)
	s := r.service(r.program)
	must(engine.SetReconciler(s.setup(actor{s, p}, (*reconcile.Runtime)(engine))))
	return engine.Run
}

// stop is a SIGTERM.
func (r *replica) stop() {
	r.current.Log.Info("Shutting down")
	r.current.signal()
	select {
	case <-r.current.exited:
	case <-time.After(shutdownLimit):
		r.found("%s still runs %v after SIGTERM", r.name, shutdownLimit)
	}
}

// kill lets the process wind down, where nothing sees it.
func (r *replica) kill() {
	r.current.link.dead = true
	r.current.link.reset()
	r.current.signal()
}
