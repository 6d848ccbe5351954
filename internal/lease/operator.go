package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const watchInterval = 50 * time.Millisecond

// ErrResumed reports a pause that was lifted before all members had come to rest.
var ErrResumed = errors.New("someone has resumed it meanwhile")

// Roster is a group's table as an outsider sees it.
type Roster struct {
	Orders
	// Live are the members whose leases hold.
	Live []string
	// Versions has, by live member, that of its program. v0.1.0 does not tell.
	Versions map[string]string
	// Owners holds a live member, or "", for each partition.
	Owners []string
	// Unconfirmed are the members, live or not, that have yet to confirm the pause.
	Unconfirmed []string
}

// Survey reads the roster of every group that has ever run. now is by the broker's clock.
func Survey(ctx context.Context, conn *stream.Conn, now time.Time) (map[stream.Group]Roster, error) {
	msgs, err := conn.Current(ctx, stream.RecordStream, stream.AllGroups.LeasePrefix()+">")
	if err != nil {
		return nil, fmt.Errorf("read the leases: %w", err)
	}
	records := map[string]stream.Message{}
	for _, msg := range msgs {
		records[msg.Subject] = msg
	}
	rosters := map[stream.Group]Roster{}
	for subject, msg := range records {
		m := &Member{Config: Config{Group: stream.GroupOf(subject)}}
		t, err := stream.DecodeRecord[table](msg)
		if subject != m.tableSubject() || err != nil {
			continue
		}
		roster := Roster{Orders: t.Orders, Owners: t.Owners, Unconfirmed: t.unconfirmed(), Versions: map[string]string{}}
		for _, member := range t.Members {
			last := records[m.pulseSubject(member.ID)]
			if p, err := stream.DecodeRecord[pulse](last); err == nil && !p.Evicted && now.Sub(last.Stored) < member.Duration {
				roster.Live, roster.Versions[member.ID] = append(roster.Live, member.ID), p.Version
			}
		}
		for partition, owner := range roster.Owners {
			if !slices.Contains(roster.Live, owner) {
				roster.Owners[partition] = ""
			}
		}
		rosters[m.Group] = roster
	}
	return rosters, nil
}

// Order changes the orders of a group that has a table, and returns them.
func Order(ctx context.Context, conn *stream.Conn, group stream.Group, change func(*Orders)) (Orders, error) {
	t, err := outsider(conn, group).amend(ctx, func(t *table) error {
		change(&t.Orders)
		return nil
	})
	return t.Orders, err
}

// AwaitPaused waits until each member has confirmed the pause or has been evicted,
// and returns the latter.
func AwaitPaused(ctx context.Context, conn *stream.Conn, group stream.Group, pause Pause) (evicted []string, err error) {
	return outsider(conn, group).waitForMembers(ctx, func(t table) ([]string, error) {
		if t.Orders.Pause.ID != pause.ID {
			return nil, ErrResumed
		}
		return t.unconfirmed(), nil
	})
}

// AwaitEmpty waits until each member has left the group or has been evicted.
func AwaitEmpty(ctx context.Context, conn *stream.Conn, group stream.Group) error {
	_, err := outsider(conn, group).waitForMembers(ctx, func(t table) (ids []string, _ error) {
		for _, member := range t.Members {
			ids = append(ids, member.ID)
		}
		return ids, nil
	})
	return err
}

// outsider returns a balancer that never joins.
func outsider(conn *stream.Conn, group stream.Group) *balancer {
	return newBalancer(&Member{Config: Config{Group: group, Log: zap.NewNop()}, conn: conn}, nil)
}

// waitForMembers returns when holdouts names nobody. It evicts silent members as a
// peer would: the last of a group has no peer, and may only be frozen.
func (b *balancer) waitForMembers(ctx context.Context, holdouts func(table) ([]string, error)) (evicted []string, err error) {
	var waiting []string
	for {
		_, err := b.amend(ctx, func(t *table) error {
			members := slices.Clone(t.Members)
			if err := b.evictSilentPeers(ctx, t); err != nil {
				return err
			}
			for _, member := range members {
				if t.member(member.ID) == nil && member.Slot != noSlot && !slices.Contains(evicted, member.ID) {
					evicted = append(evicted, member.ID)
				}
			}
			var err error
			waiting, err = holdouts(*t)
			return err
		})
		if err == nil && len(waiting) == 0 {
			return evicted, nil
		}
		if err != nil && (ctx.Err() == nil || len(waiting) == 0) {
			return evicted, err
		}
		if !backoff.Sleep(ctx, watchInterval) {
			return evicted, fmt.Errorf("work may still run on %s: %w", strings.Join(waiting, ", "), context.Cause(ctx))
		}
	}
}

func (b *balancer) amend(ctx context.Context, change func(*table) error) (table, error) {
	for {
		stored, err := stream.Get[table](ctx, b.conn, b.tableSubject())
		if err == nil && stored.Revision == 0 {
			err = fmt.Errorf("the broker has no leases of %s", b.Group)
		}
		if err != nil {
			return table{}, err
		}
		next := stored.Value.clone()
		if err := change(&next); err != nil || next.equal(stored.Value) {
			return next, err
		}
		if _, err := stream.Put(ctx, b.conn, b.tableSubject(), next, stored.Revision, 0); !errors.Is(err, stream.ErrConflict) {
			return next, err
		}
		backoff.Sleep(ctx, minInterval)
	}
}
