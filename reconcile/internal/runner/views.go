package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
)

func (s *session) viewFeed(slot int) stream.Feed {
	return s.feed(s.group.Follower(slot), s.service.Viewed(), event.AllPartitions)
}

func (s *session) followViews(ctx context.Context) {
	slot, err := s.member.Slot(ctx)
	if err != nil || len(s.service.Views) == 0 {
		return
	}
	s.keepUp(ctx, partViews, func(ctx context.Context) error {
		var verifying sync.WaitGroup
		defer verifying.Wait()
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		load, feed := s.views.NewLoad(), s.viewFeed(slot)
		err := s.conn.Follow(ctx, feed, func(msg stream.Message) {
			if load != nil {
				load.Add(msg)
			} else {
				s.views.Receive(msg)
			}
		}, func(position uint64) error {
			if s.monitor.reach.extend(position); load == nil {
				s.views.Reach(position)
				return nil
			}
			s.views.Install(load, position)
			load = nil
			s.health.Report(partViews, nil)
			verifying.Go(verifier{s, s.views, feed, func(err error) { s.health.Report(partViews, err) }}.prepare(ctx, fail))
			return nil
		})
		return cmp.Or(context.Cause(ctx), err)
	})
}

func (s *session) tendViews(ctx context.Context) {
	for expiry := time.Tick(cache.TombstoneMemory); ; {
		select {
		case <-s.views.ResyncDue:
			s.Resync()
		case <-expiry:
			s.views.ForgetTombstones(s.pause.Load().InForce())
		case <-ctx.Done():
			return
		}
	}
}

// catchUpViews waits until the views hold all that the stream holds now, and are proven.
func (s *session) catchUpViews(ctx context.Context) error {
	if len(s.service.Views) == 0 {
		return nil
	}
	return reconnect.Retry(ctx, func(ctx context.Context) error {
		head, err := s.conn.Head(ctx, s.viewFeed(0))
		if err != nil {
			return err
		}
		// A head that is lost with the broker's last writes never comes, so ask again in time.
		wait, cancel := context.WithTimeout(ctx, checkInterval)
		defer cancel()
		if err := s.views.Await(wait, head); err != nil {
			return err
		}
		return s.views.AwaitProven(wait)
	}, func(err error) { s.log.Debug("The views have not caught up", zap.Error(err)) })
}

// admit lets the replica take partitions once it could work on them.
func (s *session) admit(ctx context.Context) {
	if s.records.Await(ctx, 0) == nil && s.catchUpViews(ctx) == nil {
		s.health.Report(partStartup, nil)
		s.member.Accept()
	}
}
