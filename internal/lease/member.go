// Package lease shares out partitions among the replicas of a group, so that
// each has at most one owner and the shares are even.
//
// Every member renews a record of its own. It may work until one lease duration
// after it sent the last renewal that the broker acknowledged. A peer that has
// seen no renewal for longer than that evicts it, with a conditional write to
// the same record: so either the renewal or the eviction wins, never both. Only
// then are its partitions free. No clocks are compared, only their rates.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const (
	// DefaultDuration trades failover time against the longest pause that a replica survives.
	DefaultDuration = 2 * time.Second
	minDuration     = 500 * time.Millisecond
	maxDuration     = 5 * time.Minute

	healthPart = "lease"
)

var (
	// ErrLapsed is the cause with which work is cancelled while the lease is not renewed.
	ErrLapsed = errors.New("the lease was not renewed in time")
	// ErrEvicted ends a membership. The process may join again as a new member.
	ErrEvicted = errors.New("this replica lost its lease and must join again")
)

// AddDurationFlag binds a lease duration to its flag.
func AddDurationFlag(flags *pflag.FlagSet, duration *time.Duration) {
	flags.DurationVar(duration, "lease-duration", DefaultDuration, "how long a replica works without hearing from the broker; peers take over a fifth later")
}

// ValidateDuration checks the value of that flag.
func ValidateDuration(duration time.Duration) error {
	if duration < minDuration || duration > maxDuration {
		return fmt.Errorf("--lease-duration is %v: use %v to %v", duration, minDuration, maxDuration)
	}
	return nil
}

// Config describes a membership.
type Config struct {
	Group      stream.Group
	Partitions int
	Duration   time.Duration
	// NoLostOwners promises that no process can work under a lease that the
	// broker has lost, which spares a new table the wait for those to run out,
	// and lets a member carry on after any lapse that ended in no eviction.
	NoLostOwners bool
	// Pause is the one that the process last knew of. It outlasts a table that the broker lost.
	Pause  Pause
	Log    *zap.Logger
	Health *health.Board
}

// Member is one membership of one process.
type Member struct {
	Config
	conn *stream.Conn
	id   string

	validity  notify.Value[validity]
	slot      notify.Value[int]
	standing  notify.Value[Standing]
	rested    notify.Value[string]
	accepting atomic.Bool
	wake      notify.Bell
}

var unsafeInID = regexp.MustCompile(`[^A-Za-z0-9-]`)

// NewID returns a name for a process that no other has.
func NewID() string {
	host, _ := os.Hostname() // It only helps people to tell members apart.
	return unsafeInID.ReplaceAllString(host, "-") + "_" + strings.ToLower(rand.Text()[:10])
}

// NewMember returns a member that joins when it is run.
func NewMember(conn *stream.Conn, config Config) *Member {
	m := &Member{Config: config, conn: conn, wake: notify.NewBell(), id: NewID()}
	m.slot.Store(noSlot)
	m.Health.Pending(healthPart, "joining")
	return m
}

// ID returns the member's name in the table.
func (m *Member) ID() string { return m.id }

// Slot waits until the member has joined, and returns a number below
// stream.MaxReplicas that no other member has.
func (m *Member) Slot(ctx context.Context) (int, error) {
	return m.slot.Await(ctx, func(slot int) bool { return slot != noSlot })
}

// Accept lets the member take its share of the partitions.
func (m *Member) Accept() {
	m.accepting.Store(true)
	m.wake.Ring()
}

// Run joins the group and calls hold, in a goroutine, for each partition
// gained. When hold's context ends it must wind down and return, and only then
// does the partition pass on. All work on it must be under [Member.Guard].
//
// When ctx ends, Run hands over every partition, leaves and returns nil.
// Otherwise it returns ErrEvicted, also after every hold has returned.
func (m *Member) Run(ctx context.Context, hold func(ctx context.Context, partition int)) error {
	// Renewals go on while the holds wind down.
	membership, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	renewer.Go(func() { end(m.renew(membership)) })
	defer renewer.Wait()

	b := newBalancer(m, hold)
	err := b.run(membership, ctx)
	end(err)
	b.stopAll()
	b.holds.Wait()
	return err
}

func (m *Member) tableSubject() string { return m.Group.LeasePrefix() + "table" }

func (m *Member) pulseSubject(id string) string { return m.Group.LeasePrefix() + "member." + id }
