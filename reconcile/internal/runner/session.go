package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/metrics"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/progress"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

const (
	// concurrentLoads keeps loads from queueing so much on the connection that the
	// lease's renewals time out behind it.
	concurrentLoads = 4
	// flushLimit is the wait for the last records. The next owner's reconciles correct what is left.
	flushLimit = 2 * time.Second
)

// session wires the parts together, for one incarnation of the stream and one membership.
type session struct {
	*Replica
	log    *zap.Logger
	health *health.Board
	conn   *stream.Conn
	layout stream.Layout

	member   *lease.Member
	monitor  *monitor
	caches   cache.Config
	views    *cache.Views
	pool     *worker.Pool
	recorder *progress.Recorder
	records  *protocol.Mirror

	partitions []atomic.Pointer[partition]
	loads      *semaphore.Weighted
	sweepDue   notify.Bell
	// sweepFailure is nil unless the last sweep failed.
	sweepFailure notify.Value[error]
	identifying  sync.Mutex
}

func newSession(r *Replica, conn *stream.Conn, layout stream.Layout) *session {
	c := r.config
	s := &session{
		Replica: r, log: c.Log, health: c.Health, conn: conn, layout: layout,
		partitions: make([]atomic.Pointer[partition], layout.Partitions), loads: semaphore.NewWeighted(concurrentLoads), sweepDue: notify.NewBell(),
	}
	s.member = lease.NewMember(conn, lease.Config{
		Group: r.group, Partitions: layout.Partitions, Duration: c.LeaseDuration, NoLostOwners: c.Alone, Pause: r.pause.Load(), Log: c.Log, Health: c.Health,
	})
	s.monitor = newMonitor(r, conn, layout)
	s.recorder = progress.NewRecorder(s)
	s.pool = worker.NewPool(worker.Config{
		Caller: r.caller, Reconcile: r.service.Reconcile, Batch: r.service.Batch, Workers: c.Workers, Timeout: c.Timeout, Backoff: c.Backoff,
		Partitions: layout.Partitions, Lease: s.member, Progress: s.recorder,
	})
	s.caches = cache.Config{Caller: r.caller, Partitions: layout.Partitions, Queue: s.pool}
	s.views = s.caches.NewViews(&r.service, s.recorder.Wake)
	s.records = &protocol.Mirror{Changed: s.queueEntry, Malformed: s.caches.ReportMalformed}
	return s
}

// run returns nil after a handover because ctx ended. Any other end cancels
// running work at once, and is returned.
func (s *session) run(ctx context.Context, tasks *tasks) error {
	stopAnswering, err := stream.Serve(s.conn, s.group, s.member.ID(), s.answer)
	if err != nil {
		return err
	}
	defer stopAnswering()
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	stay, leave := context.WithCancel(ctx)
	defer leave()
	context.AfterFunc(work, leave)

	s.health.Pending(partStartup, "loading")
	var running sync.WaitGroup
	running.Go(func() { abort(s.monitor.run(work)) })
	running.Go(func() { abort(s.monitorCluster(work)) })
	running.Go(func() { s.followOrders(stay, tasks) })
	for _, run := range []func(context.Context){s.followRecords, s.writeRecords, s.followViews, s.tendViews, s.admit, s.pool.Run} {
		running.Go(func() { run(work) })
	}

	err = s.member.Run(stay, func(held context.Context, index int) { s.own(work, held, index) })
	flushing, cancel := context.WithTimeout(work, flushLimit)
	defer cancel()
	if _ = s.recorder.Flush(flushing); err == nil {
		err = context.Cause(work)
	}
	if err != nil {
		s.log.Warn("Discarding all caches and starting over", zap.Error(err))
	}
	abort(err)
	running.Wait()
	return err
}

func (s *session) followRecords(ctx context.Context) {
	if slot, err := s.member.Slot(ctx); err == nil {
		s.keepUp(ctx, partRecords, func(ctx context.Context) error {
			return s.records.Follow(ctx, s.conn, protocol.WorkFeed(s.group, slot), func() { s.health.Report(partRecords, nil) })
		})
	}
}

// Put is the recorder's store. Without the lease it takes no key off the stuck list:
// the next owner may have put it there again, and moved the cursor past it.
func (s *session) Put(ctx context.Context, entry protocol.Entry) error {
	if entry.List == protocol.Stuck && entry.Cleared && s.member.Check() != nil {
		return nil
	}
	return protocol.Lists{Conn: s.conn, Group: s.group}.Put(ctx, entry)
}

// catchUpRecords waits until the mirror has all that is on the lists now.
func (s *session) catchUpRecords(ctx context.Context) error {
	// The head may expire before it is delivered.
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	head, err := s.conn.Head(ctx, protocol.WorkFeed(s.group, 0))
	if err == nil {
		err = s.records.Await(ctx, head)
	}
	if err != nil {
		return fmt.Errorf("read the stuck list: %w", err)
	}
	return nil
}

func (s *session) writeRecords(ctx context.Context) {
	s.keepUp(ctx, partRecords, func(ctx context.Context) (err error) {
		for err = s.recorder.Write(ctx); err == nil; err = s.recorder.Write(ctx) {
			s.health.Report(partRecords, nil)
		}
		return err
	})
}

// queueEntry acts on a record. Only a reconcile can clear one, so it makes sure that one follows.
func (s *session) queueEntry(entry protocol.Entry) {
	switch entry.List {
	case protocol.Wakes:
		s.pool.Add(entry.Key, worker.Fresh, worker.Trigger{Wake: entry.Revision})
	case protocol.Stuck:
		s.pool.AddStuck(entry.Record)
	case protocol.Held:
		if entry.Released {
			s.sweepDue.Ring()
		}
	}
}

// keepUp calls run again whenever it fails. It tells the board, unless the
// broker's own entry says it all or reading again at once mends it.
func (s *session) keepUp(ctx context.Context, part string, run func(context.Context) error) {
	reconnect.Loop(ctx, run, func(err error) {
		if errors.Is(err, stream.ErrDisconnected) || errors.Is(err, stream.ErrGap) || errors.Is(err, progress.ErrReplay) {
			s.log.Debug("Reading again", zap.String("part", part), zap.Error(err))
		} else {
			s.health.Report(part, err)
		}
	})
}

// feed selects the resources' objects on this session's stream, with no filter overlapping another.
func (s *session) feed(consumer string, resources []event.Resource, partition int) stream.Feed {
	if slices.Contains(resources, event.AllResources) {
		resources = []event.Resource{event.AllResources}
	}
	feed := stream.Feed{Stream: event.Stream, Consumer: consumer, Incarnation: s.layout.Incarnation}
	for _, resource := range slices.Compact(slices.Sorted(slices.Values(resources))) {
		feed.Filters = append(feed.Filters, resource.Filter(partition))
	}
	return feed
}

func (s *session) sample() metrics.Sample {
	sample := s.pool.Sample()
	sample.Held = len(s.records.Find(func(e protocol.Entry) bool { return e.List == protocol.Held && !e.Released }))
	if sample.Partitions = s.layout.Partitions; s.member.Check() == nil {
		sample.Owned = s.working()
	}
	return sample
}

// working counts the partitions whose keys are being reconciled.
func (s *session) working() int { return int(s.pool.Share()*float64(s.layout.Partitions) + 0.5) }
