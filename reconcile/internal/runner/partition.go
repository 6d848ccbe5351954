package runner

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/progress"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

const (
	// dryRunCursorExpiry clears away the cursors of a dry run that has ended.
	dryRunCursorExpiry = time.Hour
	// saveLimit is how long the last move of the cursor may delay a handover.
	saveLimit = time.Second
)

// partition is one spell of owning a partition. It is the only code that knows how messages are delivered.
type partition struct {
	*session
	index    int
	gained   time.Time
	feed     stream.Feed
	cursor   stream.Cursor
	cache    *cache.Partition
	bookmark *progress.Bookmark
	// recorded is where the cursor was when it was last read or moved.
	recorded uint64
	// tasks is nil until the first load has opened the partition in the pool.
	tasks *worker.Partition
}

// own feeds a partition's keys to the workers until held ends, and returns once
// none of them is running. Their reconciles end with work.
func (s *session) own(work, held context.Context, index int) {
	p := &partition{session: s, index: index, gained: time.Now(), cache: s.caches.NewPartition(index, &s.service), feed: s.feed(s.group.Feed(index), s.service.Watched, index)}
	p.cursor = stream.Cursor{Name: s.group.Cursor(index), Filters: p.feed.Filters, Views: s.service.Viewed()}
	if s.config.DryRun {
		p.cursor.Expiry = dryRunCursorExpiry
	}
	p.bookmark = progress.NewBookmark(p.moveCursor)
	s.log.Debug("Gained a partition", zap.Int("partition", index))
	s.partitions[index].Store(p)
	s.keepUp(held, p.part(), func(held context.Context) error {
		stopListening, err := s.conn.OnReset(p.cursor.Name, p.bookmark.Replay)
		if err != nil {
			return err
		}
		defer stopListening()
		s.keepUp(held, p.part(), func(held context.Context) error { return p.follow(work, held) })
		if p.tasks != nil {
			p.tasks.Close()
			p.saveAtHandover(work)
		}
		return nil
	})
	s.partitions[index].Store(nil)
	s.health.Report(p.part(), nil)
	s.health.Report(p.part()+" cursor", nil)
	s.log.Debug("Released a partition", zap.Int("partition", index))
}

func (p *partition) part() string { return "partition " + strconv.Itoa(p.index) }

func (p *partition) saveAtHandover(ctx context.Context) {
	ctx, release := p.member.Guard(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, saveLimit)
	defer cancel()
	p.bookmark.Save(ctx) // The next owner repeats what the cursor lacks.
}

// follow loads the partition and takes its messages. Whatever interrupts it,
// be it a lost delivery, a lapsed lease or a replay, the cure is to call it again.
func (p *partition) follow(work, held context.Context) error {
	if err := p.member.Await(held); err != nil {
		return err
	}
	leased, release := p.member.Guard(held)
	defer release()
	resume, load, err := p.beginLoad(leased)
	if err == nil {
		err = p.loads.Acquire(leased, 1)
	}
	if err == nil {
		err = p.read(work, leased, resume, load)
	}
	if leased.Err() != nil {
		return nil
	}
	return err
}

// beginLoad reads the cursor before the lists, as a key is listed before the cursor passes it.
// Only a first load waits for that, since each cursor has a leader of its own to elect.
func (p *partition) beginLoad(ctx context.Context) (resume uint64, _ *cache.Load, err error) {
	if p.tasks == nil {
		if p.recorded, err = p.conn.OpenCursor(ctx, p.cursor); err != nil {
			return 0, nil, err
		}
	}
	layout, err := p.conn.Layout(ctx)
	if err != nil {
		return 0, nil, err
	}
	if err := p.catchUpRecords(ctx); err != nil {
		return 0, nil, err
	}
	listed := map[event.Key]bool{}
	for _, entry := range p.entries() {
		listed[entry.Key] = listed[entry.Key] || entry.List != protocol.Held
	}
	// A cursor that is past the end would skip what comes next.
	resume = p.bookmark.Resume(min(p.recorded, layout.LastSeq+1))
	return resume, p.cache.NewLoad(resume, listed), nil
}

// read has a turn at loading, which it gives back.
func (p *partition) read(work, ctx context.Context, resume uint64, load *cache.Load) error {
	endTurn := sync.OnceFunc(func() { p.loads.Release(1) })
	defer endTurn()
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	if err := p.recallWrites(ctx, resume); err != nil {
		return err
	}
	err := p.conn.Follow(ctx, p.feed, func(msg stream.Message) {
		if load != nil {
			if load.Add(msg); p.service.KeepsWrites && msg.Seq >= resume {
				p.cache.Recall(msg)
			}
			return
		}
		p.cache.Receive(msg)
		p.bookmark.Touch()
	}, func(position uint64) error {
		if p.monitor.reach.extend(position); load == nil {
			return nil
		}
		endTurn()
		reloaded := p.tasks != nil
		if err := p.install(work, ctx, load, position, resume); err != nil {
			return err
		}
		load = nil
		p.health.Report(p.part(), nil)
		beside.Go(verifier{p.session, p.cache, p.feed, func(err error) { p.health.Report(p.part(), err) }}.prepare(ctx, fail))
		beside.Go(func() {
			if reloaded {
				p.rereadCursor(ctx, resume)
			}
			fail(p.bookmark.Run(ctx, p.watermark))
		})
		beside.Go(func() { p.conn.KeepCursor(ctx, p.cursor) })
		beside.Go(func() { p.forgetNotes(ctx) })
		return nil
	})
	return cmp.Or(context.Cause(ctx), err)
}

// recallWrites reads the versions beyond the cursor, which a load skips. A service that is new has missed none.
func (p *partition) recallWrites(ctx context.Context, resume uint64) error {
	if !p.service.KeepsWrites || resume <= 1 {
		return nil
	}
	feed := p.feed
	feed.History, feed.HeadersOnly, feed.From = true, true, resume
	_, err := p.conn.Load(ctx, feed, p.cache.Recall)
	return err
}

func (p *partition) install(work, ctx context.Context, load *cache.Load, position, resume uint64) error {
	// The previous owner may have acted on a newer scope and newer views than ours.
	if len(p.service.Views) > 0 {
		if _, err := p.monitor.refresh(ctx); err != nil {
			return err
		}
	}
	if err := p.catchUpViews(ctx); err != nil {
		return err
	}
	p.cache.Install(load, position, resume, func() {
		if p.tasks == nil {
			p.tasks = p.pool.Open(work, p.index, p.cache)
			p.sweepDue.Ring()
		}
		// Stuck keys come first, so that they are queued as the retries that they are.
		for _, entry := range p.entries() {
			p.queueEntry(entry)
		}
	})
	p.queueReferenced()
	return nil
}

func (p *partition) entries() []protocol.Entry {
	return p.records.Find(func(e protocol.Entry) bool { return e.Key.Partition(p.layout.Partitions) == p.index })
}

func (p *partition) watermark() (next uint64, busy bool) {
	next = p.cache.Position() + 1
	unfinished := p.tasks.Unfinished()
	return min(next, cmp.Or(unfinished, next)), unfinished != 0
}

// rereadCursor finds a reset that was not overheard, before a move can undo it.
func (p *partition) rereadCursor(ctx context.Context, resume uint64) {
	report := func(err error) { p.health.Report(p.part()+" cursor", err) }
	_ = reconnect.Retry(ctx, func(ctx context.Context) error { // It fails only when ctx ends.
		next, err := p.conn.OpenCursor(ctx, p.cursor)
		if err != nil {
			return err
		}
		if report(nil); next < resume {
			p.bookmark.Replay(next)
		}
		return nil
	}, report)
}

// moveCursor makes a cursor again that someone has deleted.
func (p *partition) moveCursor(ctx context.Context, next uint64) error {
	err := p.conn.MoveCursor(ctx, p.cursor.Name, next)
	if err != nil && ctx.Err() == nil {
		if _, err = p.conn.OpenCursor(ctx, p.cursor); err == nil {
			err = p.conn.MoveCursor(ctx, p.cursor.Name, next)
		}
	}
	if err == nil {
		p.recorded = next
	}
	if ctx.Err() == nil {
		p.health.Report(p.part()+" cursor", err)
	}
	return err
}

func (p *partition) queueReferenced() {
	for _, key := range p.views.KeysIn(p.index) {
		p.pool.Add(key, worker.Backlog, worker.Trigger{})
	}
}

// partitionOf returns nil unless the key is this replica's.
func (s *session) partitionOf(key event.Key) *partition {
	return s.partitions[key.Partition(s.layout.Partitions)].Load()
}

func (s *session) owned() (owned []*partition) {
	for i := range s.partitions {
		if p := s.partitions[i].Load(); p != nil {
			owned = append(owned, p)
		}
	}
	return owned
}

// Resync queues every key that this replica owns.
func (s *session) Resync() {
	for _, p := range s.owned() {
		p.cache.Resync()
		p.queueReferenced()
	}
}
