// Package watcher keeps the event stream equal to the cluster.
//
// Of a [Watcher]'s replicas one holds the lease and serves a term. It fences
// its predecessor, reads an index of the stream, and runs a follower for each
// resource that discovery selects. Followers list, then watch, and give the
// publisher only what differs from the index.
package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/gate"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

// The parts of a watcher that can make it unready.
const (
	partStartup   = "start-up"
	partCluster   = "cluster"
	partDiscovery = "discovery"
	partResources = "resources"
	partPublisher = "publisher"
	partStatus    = "heartbeat"
)

var reconnect = backoff.Policy{First: 25 * time.Millisecond, Max: time.Second}

// Watcher is one replica, active or standing by.
type Watcher struct {
	app.Process
	reader
	config  Config
	grants  gate.Grants
	conn    *stream.Conn
	metrics *metrics

	active atomic.Pointer[term]
	// These are for its report: its latest name, the last object that did not fit, and the share of the storage that is in use.
	id        atomic.Pointer[string]
	oversized atomic.Pointer[event.Event]
	storage   atomic.Pointer[float64]
}

// New checks the settings. It contacts nothing.
func New(config Config, cluster *rest.Config, proc app.Process) (*Watcher, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	grants, err := config.grants()
	if err != nil {
		return nil, err
	}
	reader, err := newReader(config.Selection, cluster)
	if err != nil {
		return nil, err
	}
	w := &Watcher{Process: proc, reader: reader, config: config, grants: grants}
	w.metrics = newMetrics(w)
	w.id.Store(new(lease.NewID()))
	proc.Health.Pending(partStartup, "connecting")
	return w, nil
}

// Run works until ctx ends. It fails only if the settings contradict the stream.
func (w *Watcher) Run(ctx context.Context, conn *stream.Conn) (err error) {
	w.conn = conn
	// Active or not, so that the services need no particular replica.
	stopRelaying, err := w.grants.Serve(conn)
	if err != nil {
		return err
	}
	defer stopRelaying()
	stopReporting, err := stream.AnswerRollCalls(conn, stream.WatcherGroup, w.report)
	if err != nil {
		return err
	}
	defer stopReporting()
	defer w.survey(ctx)()
	ctx, refuse := context.WithCancel(ctx)
	defer refuse()
	reconnect.Loop(ctx, w.serve, func(cause error) {
		if _, bad := errors.AsType[*app.SettingError](cause); bad {
			err = cause
			refuse()
			return
		}
		w.Health.Report(partStartup, cause)
	})
	return err
}

// serve is one membership: it stands by until it gains the lease, and gives
// that up again when its term ends, in case another replica is better placed.
func (w *Watcher) serve(ctx context.Context) error {
	if _, _, err := w.checkStream(ctx); err != nil {
		return err
	}
	if err := w.conn.EnsureRecordStream(ctx, w.config.Streams); err != nil {
		return err
	}
	// The stream's fence stops an earlier watcher whose lease the broker lost.
	member := lease.NewMember(w.conn, lease.Config{
		Group: stream.WatcherGroup, Partitions: 1, Duration: w.config.LeaseDuration, NoLostOwners: true, Log: w.Log, Health: w.Health,
	})
	member.Accept()
	w.id.Store(new(member.ID()))
	w.Health.Report(partStartup, nil)

	stay, leave := context.WithCancel(ctx)
	var restorer sync.WaitGroup
	restorer.Go(func() { w.restoreRecordStream(stay, member) })
	defer restorer.Wait()
	defer leave()

	var ended error
	err := member.Run(stay, func(held context.Context, _ int) {
		if err := w.lead(held, member); held.Err() == nil {
			w.Log.Warn("No longer active", zap.Error(err))
			ended = err
			leave()
		}
	})
	return errors.Join(ended, err)
}

// restoreRecordStream mends a wiped broker, on which no lease could be renewed or taken.
func (w *Watcher) restoreRecordStream(ctx context.Context, member *lease.Member) {
	for backoff.Sleep(ctx, reconnect.Max/2) {
		if member.Check() != nil {
			_ = w.conn.EnsureRecordStream(ctx, w.config.Streams) // The lease reports the outage.
		}
	}
}

// checkStream compares the stream, if there is one, with the settings and the
// cluster. It reports whether the stream is another cluster's and is to be replaced.
func (w *Watcher) checkStream(ctx context.Context) (clusterID string, adopt bool, err error) {
	layout, layoutErr := w.conn.Layout(ctx)
	if layoutErr == nil && layout.Partitions != w.config.Streams.Partitions {
		return "", false, &app.SettingError{Message: fmt.Sprintf("--partitions is %d, but stream %s has %d",
			w.config.Streams.Partitions, event.Stream, layout.Partitions)}
	}
	clusterID, err = w.clusterID(ctx)
	switch {
	case err != nil, errors.Is(layoutErr, stream.ErrNoStream):
		return clusterID, false, err
	case layoutErr != nil, layout.ClusterID == clusterID:
		return clusterID, false, layoutErr
	case w.config.Adoption.Allows(clusterID):
		return clusterID, true, nil
	}
	return clusterID, false, otherCluster(layout.ClusterID, clusterID)
}

func otherCluster(streams, ours string) error {
	return fmt.Errorf("the stream describes cluster %s and the API server is %s: publishing nothing; if that is intended, pass --adopt-cluster=%[2]s", streams, ours)
}
