package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// announceSpacing lets resources that sync together share an announcement.
const announceSpacing = 20 * time.Millisecond

// term is one spell as the active watcher of one incarnation of the stream.
type term struct {
	*Watcher
	slot   int
	layout stream.Layout
	writer *stream.Writer

	index     *index
	earlier   earlier
	publisher *publisher
	catalog   *catalog
	holds     *protocol.Mirror
	// rediscover hints that the served resources changed.
	rediscover notify.Bell
	// suspects are to be checked, and relist to be listed again.
	suspects, relist *resourceSet
	end              context.CancelCauseFunc
	// answered is when the API server last showed that it is our cluster's.
	answered notify.Value[time.Time]
	lists    *semaphore.Weighted
}

// lead publishes until ctx ends, or until it no longer may.
func (w *Watcher) lead(held context.Context, member *lease.Member) error {
	t := &term{Watcher: w, index: newIndex(), earlier: newEarlier(), lists: semaphore.NewWeighted(concurrentLists), rediscover: notify.NewBell(), suspects: newResourceSet(notify.NewBell())}
	t.publisher, t.holds, t.relist = newPublisher(t), t.newHolds(), newResourceSet(t.rediscover)
	ctx, end := context.WithCancelCause(held)
	defer end(nil)
	t.end = end
	w.Health.Pending(partResources, "taking over")
	defer w.Health.Report(partResources, nil)
	standing, err := member.AwaitStanding(ctx, func(lease.Standing) bool { return true })
	if err != nil {
		return err
	}
	if err := t.begin(ctx, member); err != nil {
		return err
	}
	stopListening, err := protocol.OnCheckRequest(w.conn, t.onCheckRequest)
	if err != nil {
		return err
	}
	defer stopListening()
	objects, _ := t.index.size()
	w.Log.Info("Active", zap.String("cluster", t.layout.ClusterID), zap.Int("objectsOnStream", objects))
	w.active.Store(t)
	defer w.active.Store(nil)

	t.answered.Store(time.Now())
	var tasks sync.WaitGroup
	tasks.Go(func() { t.end(t.keepContact(ctx)) })
	tasks.Go(func() { t.end(t.publisher.run(ctx)) })
	tasks.Go(func() { t.end(t.announce(ctx)) })
	tasks.Go(func() { t.tend(ctx) })
	tasks.Go(func() { t.followHolds(ctx) })
	tasks.Go(func() { t.end(awaitResync(ctx, member, standing.Resync)) })
	tasks.Go(func() { t.supervise(ctx) })
	tasks.Wait()
	err = context.Cause(ctx)
	if errors.Is(err, stream.ErrContentsLost) {
		return errors.Join(err, w.reincarnate(held))
	}
	return err
}

func (w *Watcher) reincarnate(ctx context.Context) error {
	w.Log.Warn("The stream has lost messages, so every service will load it afresh")
	ctx, cancel := context.WithTimeout(ctx, event.StaleAfter)
	defer cancel()
	return reconnect.Retry(ctx, w.conn.Reincarnate, func(err error) { w.Log.Debug("Could not update the stream", zap.Error(err)) })
}

// begin fences the previous watcher before it reads the stream, so that what it reads stays true.
func (t *term) begin(ctx context.Context, member *lease.Member) (err error) {
	if t.slot, err = member.Slot(ctx); err != nil {
		return err
	}
	if t.layout, err = t.prepareStream(ctx, member); err != nil {
		return err
	}
	status, _ := protocol.ReadStatus(ctx, t.conn, t.layout, protocol.Status{}) // Without one nobody has watched.
	t.earlier.newSince = newSince(t.layout.Now, status)
	if t.writer, err = t.conn.Claim(ctx, t.layout, member.Check); err != nil {
		return err
	}
	previous, err := protocol.LastCatalog(ctx, t.conn)
	if err != nil && previous.Revision == 0 {
		return err
	}
	t.catalog = newCatalog(t.Log, previous.Value)
	t.publisher.stated.Sequence = t.writer.LastSeq()
	t.publisher.stated.Checksums, err = t.loadIndex(ctx)
	return err
}

func (w *Watcher) prepareStream(ctx context.Context, member *lease.Member) (stream.Layout, error) {
	clusterID, adopt, err := w.checkStream(ctx)
	if err == nil {
		err = member.Check()
	}
	if err == nil && adopt {
		// Comparing would publish a tombstone for every old object. An empty stream
		// leaves them to the sweeps, which hold at an implausible number.
		w.Log.Warn("Replacing another cluster's stream", zap.String("cluster", clusterID))
		err = w.conn.DeleteEventStream(ctx)
	}
	if err == nil {
		err = w.conn.EnsureEventStream(ctx, w.config.Streams, clusterID)
	}
	if err != nil {
		return stream.Layout{}, err
	}
	layout, err := w.conn.Layout(ctx)
	if err != nil || layout.LastSeq == 0 {
		return layout, err
	}
	status, _ := protocol.ReadStatus(ctx, w.conn, layout, protocol.Status{}) // If unreadable, it vouches for no sequence.
	if err := w.conn.CheckIntact(ctx, layout.Incarnation, status.Sequence); !errors.Is(err, stream.ErrContentsLost) {
		return layout, err
	}
	if err := w.reincarnate(ctx); err != nil {
		return layout, err
	}
	return w.conn.Layout(ctx)
}

// announce publishes the catalog, the checksums and the heartbeat. It returns when the stream is no longer ours.
func (t *term) announce(ctx context.Context) error {
	announcer := protocol.NewAnnouncer(t.conn, t.writer)
	defer t.Health.Report(partStatus, nil)
	for backoff.Sleep(ctx, announceSpacing) {
		pause := event.HeartbeatInterval
		// A watcher that cannot read or publish must look stale.
		if t.catalog.isComplete() && t.inContact() && !t.publisher.failing.Load() {
			layout, _ := t.conn.Layout(ctx) // Announcing reads it too, and reports the error.
			catalog := t.catalog.snapshot()
			listed := slices.DeleteFunc(slices.Collect(maps.Keys(catalog.Resources)), func(name event.Resource) bool { return !t.catalog.isListed(name) })
			err := announcer.Announce(ctx, catalog, t.publisher.statement(listed, layout.LastSeq))
			if stream.IsFinal(err) || ctx.Err() != nil {
				return err
			}
			if t.Health.Report(partStatus, err); err != nil {
				pause = reconnect.Max
			}
			t.Health.Report(partResources, readiness(catalog))
		}
		select {
		case <-t.catalog.changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}

// readiness lets some resources fail, as the rest are served all the same.
func readiness(catalog event.Catalog) error {
	var first error
	for _, name := range slices.Sorted(maps.Keys(catalog.Resources)) {
		if status := catalog.Resources[name]; status.Synced && !status.Gone {
			return nil
		}
		first = cmp.Or(first, catalog.Check(name))
	}
	if first == nil {
		return fmt.Errorf("nothing is being watched: %s", strings.Join(catalog.Problems, "; "))
	}
	return first
}
