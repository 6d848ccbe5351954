// Package runner is one replica's life. It joins the other parts of the engine
// to the broker, and holds no object and no task itself.
//
// A [Replica] lives as long as the process and runs one session after another.
// A session lasts for one incarnation of the stream and one lease membership.
// A message goes one way through it: stream, cache, worker, reconciler, progress.
package runner

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/spec"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

// The parts of a replica that can make it unready.
const (
	partStartup = "start-up"
	partStream  = "stream"
	partWatcher = "watcher"
	partCluster = "cluster"
	partViews   = "views"
	partRecords = "stuck list"
)

// checkInterval spaces the checks of the cluster and of the service's target.
const checkInterval = 10 * time.Second

// reconnect spaces the attempts to reach the broker or the API server.
var reconnect = backoff.Policy{First: 25 * time.Millisecond, Max: time.Second}

// Config holds what the operator, or a test, decides.
type Config struct {
	app.Process
	Service       string
	DryRun        bool
	Workers       int
	Timeout       time.Duration
	LeaseDuration time.Duration
	// Backoff spaces the attempts of a failing key. When left unset it goes from 250 ms to 2 minutes.
	Backoff backoff.Policy
	// Alone says that the broker is this process's own.
	Alone bool
	// LoadRESTConfig is called only if the service asks for the cluster.
	LoadRESTConfig func() (*rest.Config, error)
	// SkipClusterCheck trusts that the cluster is the stream's.
	SkipClusterCheck bool
	// ManualSweeps leaves sweeping to SweepNow.
	ManualSweeps bool
}

// Reconciler is reconcile.Reconciler.
type Reconciler interface {
	Reconcile(context.Context, event.Key) error
}

// Replica runs a service.
type Replica struct {
	config  Config
	group   stream.Group
	service spec.Service
	caller  worker.Caller
	// cluster is nil unless the service uses the API server.
	cluster metadata.Interface
	job     Job

	session atomic.Pointer[session]
	// id is the name that it last had in the lease table.
	id atomic.Pointer[string]
	// pause is the last that a session knew of.
	pause notify.Value[lease.Pause]
}

// New returns a replica of a service that has declared nothing yet.
func New(config Config) (*Replica, error) {
	group, err := stream.ServiceGroup(config.Service, config.DryRun)
	if err != nil {
		return nil, err
	}
	if config.Backoff == (backoff.Policy{}) {
		config.Backoff = backoff.Policy{First: 250 * time.Millisecond, Max: 2 * time.Minute}
	}
	r := &Replica{config: config, group: group, service: spec.Service{Checks: map[string]func(context.Context) error{}, Filters: map[event.Resource]func(before, after []byte) bool{}}}
	// A dry run goes by its group's name, so that it adds nothing to the real service's series.
	r.caller = worker.Caller{Log: config.Log, Metrics: metrics.New(config.Metrics, string(group), config.Workers, func() metrics.Sample {
		return inSession(r, (*session).sample)
	})}
	r.id.Store(new(lease.NewID()))
	config.Export(string(group))
	return r, nil
}

// Config may be changed until the replica runs.
func (r *Replica) Config() *Config { return &r.config }

// Service returns the declarations, which may be added to until then.
func (r *Replica) Service() *spec.Service { return &r.service }

// SetReconciler ends the declarations, and checks them. A job needs no reconciler.
func (r *Replica) SetReconciler(reconciler Reconciler) error {
	if r.job == nil {
		r.service.Reconcile = reconciler.Reconcile
	}
	return r.service.Validate()
}

// Run works until ctx ends, and then hands over. No outage makes it return.
func (r *Replica) Run(ctx context.Context, conn *stream.Conn) {
	r.config.Health.Pending(partStream, "connecting")
	tasks := newTasks(ctx, r)
	defer tasks.launch(r.service.LifelongTasks)()
	defer tasks.stop()
	if stopReporting, err := stream.AnswerRollCalls(conn, r.group, r.report); err == nil { // Only a closed connection fails that.
		defer stopReporting()
	}
	reconnect.Loop(ctx, func(ctx context.Context) error {
		layout, err := conn.Layout(ctx)
		if err != nil {
			return err
		}
		if err := r.checkCluster(ctx, layout); err != nil {
			return err
		}
		s := newSession(r, conn, layout)
		r.session.Store(s)
		r.id.Store(new(s.member.ID()))
		defer r.session.Store(nil)
		return s.run(ctx, tasks)
	}, func(err error) { r.config.Health.Report(partStream, err) })
}

// inSession returns the zero T between sessions.
func inSession[T any](r *Replica, read func(*session) T) (value T) {
	if s := r.session.Load(); s != nil {
		return read(s)
	}
	return value
}
