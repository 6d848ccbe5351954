package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	// pollInterval covers for missed hints that the table changed.
	pollInterval  = 2 * time.Second
	retryInterval = 100 * time.Millisecond
	minInterval   = 5 * time.Millisecond
)

// balancer keeps a member's entries in the table, and its running holds, in
// step with the rest of the group.
type balancer struct {
	*Member
	hold    func(context.Context, int)
	peers   peers
	tenures map[int]tenure
	holds   sync.WaitGroup
	// last is the table as last read or written.
	last table
}

// tenure is one running call of hold.
type tenure struct {
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
}

func newBalancer(m *Member, hold func(context.Context, int)) *balancer {
	return &balancer{Member: m, hold: hold, tenures: map[int]tenure{}, peers: peers{member: m, seen: map[string]sighting{}}}
}

// run works until the membership ends, or until it has left after stay ended.
func (b *balancer) run(membership, stay context.Context) error {
	unsubscribe, err := b.conn.Subscribe(b.Group.LeasePrefix(), func(subject string, data []byte) {
		if subject == b.tableSubject() {
			b.wake.Ring()
		} else {
			b.peers.overhear(data)
		}
	})
	if err != nil {
		return err
	}
	defer unsubscribe()
	defer context.AfterFunc(stay, b.wake.Ring)()

	for {
		leaving := stay.Err() != nil
		working, stopping := b.census()
		err := b.step(membership, stay, leaving, working, stopping)
		pause := b.untilNextCheck()
		switch {
		case errors.Is(err, ErrEvicted):
			return err
		case errors.Is(err, stream.ErrConflict):
			pause = minInterval
		case leaving && len(working)+len(stopping) == 0:
			return nil // If that failed, our peers take over when the lease runs out.
		case err != nil:
			b.Health.Report(healthPart, err)
			pause = retryInterval
		default:
			b.Health.Report(healthPart, nil)
		}
		select {
		case <-b.wake:
		case <-time.After(pause):
		case <-membership.Done():
			return context.Cause(membership)
		}
	}
}

func (b *balancer) step(ctx, stay context.Context, leaving bool, working, stopping []int) error {
	if err := b.Check(); err != nil {
		if b.validity.Load().since.IsZero() {
			return errors.New("waiting for the broker to store a first renewal")
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, b.Duration)
	defer cancel()
	stored, err := stream.Get[table](ctx, b.conn, b.tableSubject())
	damaged := errors.Is(err, stream.ErrNotARecord) || errors.Is(err, stream.ErrDamaged)
	if err != nil && !damaged {
		return err
	}
	// A broker that lost its last writes may have our renewals, and not our claims.
	if b.slot.Load() != noSlot && !stored.Value.grants(b.id, slices.Concat(working, stopping)) {
		return ErrEvicted
	}
	next := stored.Value.clone()
	if stored.Revision == 0 || damaged {
		if next = b.newTable(); damaged {
			b.Log.Warn("Replacing a damaged table of leases", zap.Error(err))
		}
	}
	if err := b.evictSilentPeers(ctx, &next); err != nil {
		return err
	}

	var (
		start, stop []int
		joinErr     error
	)
	if leaving && len(working)+len(stopping) == 0 {
		next.remove(b.id)
	} else if joinErr = b.join(&next); joinErr == nil {
		next.member(b.id).Accepting = b.accepting.Load() && !leaving
		next.member(b.id).Rested = b.rested.Load()
		start, stop = next.balance(b.id, working, stopping)
	}
	// A start always writes, which voids any earlier write of ours that is still in flight.
	if !next.equal(stored.Value) || len(start) > 0 {
		if _, err := stream.Put(ctx, b.conn, b.tableSubject(), next, stored.Revision, 0); err != nil {
			return err
		}
	}
	b.last = next
	b.peers.forgetAllBut(next)
	if self := next.member(b.id); self != nil {
		b.slot.Store(self.Slot)
		b.standing.Store(Standing{Orders: next.Orders, Joined: true, Idle: len(working)+len(stopping)+len(start) == 0})
	}
	for _, partition := range stop {
		b.tenures[partition].stop()
	}
	for _, partition := range start {
		b.start(stay, partition)
	}
	if next.isNew() {
		return errors.New("the broker has no leases on record: waiting for any earlier ones to run out")
	}
	return joinErr
}

// newTable returns a group's first table. The broker may have lost an earlier one
// whose members still work, so a stand-in for them owns everything until it is
// evicted like any silent member.
func (b *balancer) newTable() table {
	orders := Orders{Pause: b.Pause}
	if b.NoLostOwners {
		return table{Orders: orders}
	}
	standIn := entry{ID: "before_" + b.id, Slot: noSlot, Duration: b.Duration}
	return table{Members: []entry{standIn}, Owners: slices.Repeat([]string{standIn.ID}, b.Partitions), Orders: orders}
}

func (b *balancer) evictSilentPeers(ctx context.Context, t *table) error {
	for _, peer := range slices.Clone(t.Members) {
		if peer.ID == b.id {
			continue
		}
		evicted, err := b.peers.evictIfSilent(ctx, peer)
		if err != nil {
			return err
		}
		if !evicted {
			continue
		}
		t.remove(peer.ID)
		if peer.Slot != noSlot {
			b.Log.Info("Evicted a silent replica", zap.String("replica", peer.ID))
		}
	}
	return nil
}

func (b *balancer) join(t *table) error {
	if t.member(b.id) != nil {
		return nil
	}
	if len(t.Members) == 0 {
		t.Owners = make([]string, b.Partitions)
	}
	if len(t.Owners) != b.Partitions {
		return fmt.Errorf("waiting for the replicas that still use %d partitions to leave", len(t.Owners))
	}
	// Whoever founded the table anew may not have known of the pause.
	if t.isNew() && !t.Orders.Pause.InForce() {
		t.Orders.Pause = b.Pause
	}
	if !t.add(entry{ID: b.id, Duration: b.Duration}) {
		return fmt.Errorf("%s has %d replicas already, which is the limit", b.Group, stream.MaxReplicas)
	}
	return nil
}

func (b *balancer) untilNextCheck() time.Duration {
	pause := pollInterval
	for _, peer := range b.last.Members {
		if at, known := b.peers.due(peer); known && peer.ID != b.id {
			pause = min(pause, time.Until(at))
		}
	}
	return max(pause, minInterval)
}

func (b *balancer) start(stay context.Context, partition int) {
	ctx, stop := context.WithCancel(stay)
	done := make(chan struct{})
	b.tenures[partition] = tenure{ctx: ctx, stop: stop, done: done}
	b.holds.Go(func() {
		b.hold(ctx, partition)
		stop()
		close(done)
		b.wake.Ring()
	})
}

// census sorts the running holds, and forgets those that have returned.
func (b *balancer) census() (working, stopping []int) {
	for partition, t := range b.tenures {
		select {
		case <-t.done:
			delete(b.tenures, partition)
		default:
			if t.ctx.Err() == nil {
				working = append(working, partition)
			} else {
				stopping = append(stopping, partition)
			}
		}
	}
	return working, stopping
}

func (b *balancer) stopAll() {
	for _, t := range b.tenures {
		t.stop()
	}
}
