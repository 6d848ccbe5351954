package lease_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/brokertest"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
)

const partitions = 8

// group fails the test if two members may ever work on one partition.
type group struct {
	t       *testing.T
	broker  *brokertest.Broker
	mu      sync.Mutex
	holders [partitions][]*lease.Member
	// remembered is the pause that the next member to join knows of.
	remembered lease.Pause
}

type replica struct {
	*lease.Member
	link  *brokertest.Link
	leave context.CancelFunc
	ended chan error
}

func newGroup(t *testing.T, nodes int) *group {
	g := &group{t: t, broker: brokertest.Start(t, nodes)}
	streamtest.NewWatcher(t, g.broker.As("watcher"), stream.Settings{Partitions: partitions, History: 1})
	return g
}

func (g *group) join(duration time.Duration, alone bool) *replica {
	r := &replica{link: g.broker.Link(), ended: make(chan error, 1)}
	conn := streamtest.Connect(g.t, g.broker.Over(r.link, brokertest.Service), brokertest.Service)
	r.Member = lease.NewMember(conn, lease.Config{
		Group: brokertest.Service, Partitions: partitions, Duration: duration, NoLostOwners: alone, Pause: g.remembered,
		Log: zap.NewNop(), Health: health.NewBoard(zap.NewNop()),
	})
	r.Accept()
	var ctx context.Context
	ctx, r.leave = context.WithCancel(g.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.ended <- r.Run(ctx, func(ctx context.Context, p int) { g.hold(ctx, r.Member, p) }) })
	g.t.Cleanup(running.Wait)
	return r
}

func (g *group) hold(ctx context.Context, member *lease.Member, partition int) {
	g.mu.Lock()
	for _, other := range g.holders[partition] {
		if other.Check() == nil {
			g.t.Errorf("partition %d was given away while its owner may work", partition)
		}
	}
	g.holders[partition] = append(g.holders[partition], member)
	g.mu.Unlock()
	<-ctx.Done()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holders[partition] = slices.DeleteFunc(g.holders[partition], func(m *lease.Member) bool { return m == member })
}

func (g *group) awaitEvenShares(replicas ...*replica) {
	g.t.Helper()
	streamtest.Eventually(g.t, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		shares, total := make([]int, len(replicas)), 0
		for i, r := range replicas {
			for _, holders := range g.holders {
				if slices.Contains(holders, r.Member) && r.Check() == nil {
					shares[i]++
					total++
				}
			}
		}
		if total != partitions || slices.Max(shares)-slices.Min(shares) > 1 {
			return fmt.Errorf("shares are %v", shares)
		}
		return nil
	})
}

func TestCleanExitHandsOverWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		g := newGroup(t, nodes)
		a := g.join(5*time.Minute, true)
		g.awaitEvenShares(a)
		b, c := g.join(5*time.Minute, false), g.join(5*time.Minute, false)
		g.awaitEvenShares(a, b, c)
		a.leave()
		g.awaitEvenShares(b, c)
		if err := <-a.ended; err != nil {
			t.Error(err)
		}
	}
}

func TestCutOffOwnerStopsBeforeItsPartitionsMove(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		g := newGroup(t, nodes)
		// The peers must wait out the owner's duration, not their own.
		a, b := g.join(4*time.Second, false), g.join(lease.DefaultDuration, false)
		g.awaitEvenShares(a, b)
		work, release := a.Guard(t.Context())
		a.link.Stall()
		g.awaitEvenShares(b)
		if cause := context.Cause(work); !errors.Is(cause, lease.ErrLapsed) {
			t.Errorf("the owner's work ended with %v", cause)
		}
		release()
		a.link.Resume()
		if err := <-a.ended; !errors.Is(err, lease.ErrEvicted) {
			t.Errorf("the owner came back and got %v", err)
		}
	}
}

func TestLapseWithoutEvictionKeepsThePartitions(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	a := g.join(time.Second, true)
	g.awaitEvenShares(a)
	work, release := a.Guard(t.Context())
	defer release()
	g.broker.Stop()
	<-work.Done()
	g.broker.Restart()
	g.awaitEvenShares(a)
	if len(a.ended) > 0 {
		t.Errorf("the membership ended: %v", <-a.ended)
	}
}

func TestOwnerWhoseEvictionTheBrokerLostStartsOver(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	a := g.join(lease.DefaultDuration, false)
	g.awaitEvenShares(a)
	a.link.Stall()
	rollBack := g.broker.Backup()
	b := g.join(lease.DefaultDuration, false)
	g.awaitEvenShares(b)
	b.leave()
	if err := <-b.ended; err != nil {
		t.Fatal(err)
	}
	rollBack()
	a.link.Resume()
	streamtest.Eventually(t, func() error {
		if len(a.ended) == 0 {
			return errors.New("it carries on with what it knew before the other owner")
		}
		return nil
	})
	if err := <-a.ended; !errors.Is(err, lease.ErrEvicted) {
		t.Errorf("it ended with %v", err)
	}
}

func TestLostLeasesAreWaitedOut(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	a := g.join(lease.DefaultDuration, true)
	g.awaitEvenShares(a)
	a.link.Stall()
	defer a.link.Resume()
	js, _ := jetstream.New(g.broker.Raw(access.Operator))
	stream, err := js.Stream(t.Context(), stream.RecordStream)
	if err == nil {
		err = stream.Purge(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	g.awaitEvenShares(g.join(lease.DefaultDuration, false))
}

func TestOwnerThatIsHeardButHearsNothingIsEvicted(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	a := g.join(time.Second, true)
	g.awaitEvenShares(a)
	b := g.join(lease.DefaultDuration, false)
	g.awaitEvenShares(a, b)
	var pulses atomic.Int64
	_, err := g.broker.Raw(access.Operator).Subscribe(stream.Group(brokertest.Service).LeasePrefix()+"member.*", func(msg *nats.Msg) {
		if bytes.Contains(msg.Data, []byte(`"lapsed":true`)) {
			pulses.Add(1)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	a.link.Deafen()
	defer a.link.Resume()
	g.awaitEvenShares(b)
	// Its client gives up the connection after some twenty, and silence would then do it.
	if pulses.Load() > 15 {
		t.Errorf("it took %d pulses without a reply", pulses.Load())
	}
}

func TestPauseOutlastsALostTableWhoeverFoundsTheNext(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	newcomer := g.join(5*time.Minute, false)
	if _, err := newcomer.Slot(t.Context()); err != nil {
		t.Fatal(err)
	}
	g.remembered = lease.Pause{ID: "maintenance"}
	g.join(5*time.Minute, false)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := newcomer.AwaitStanding(ctx, func(s lease.Standing) bool { return s.Pause.ID == "maintenance" }); err != nil {
		t.Fatal("the newcomer never heard of the pause")
	}
}

func TestOwnerWhoseClaimsTheBrokerLostStops(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	a := g.join(5*time.Minute, true)
	g.awaitEvenShares(a)
	js, _ := jetstream.New(g.broker.Raw(access.Operator))
	unclaimed := fmt.Appendf(nil, `{"members":[{"id":%q,"slot":0,"durationNanos":1,"accepting":true}],"owners":["","","","","","","",""]}`, a.ID())
	if _, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: stream.Group(brokertest.Service).LeasePrefix() + "table", Header: nats.Header{"Switchyard-Format": {"1"}}, Data: unclaimed}); err != nil {
		t.Fatal(err)
	}
	streamtest.Eventually(t, func() error {
		if len(a.ended) == 0 || !errors.Is(<-a.ended, lease.ErrEvicted) {
			return errors.New("it works on")
		}
		return nil
	})
}

func TestUnreadableLeaseBlocksNoTakeover(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]struct {
		ofTable bool
		format  string
	}{"damaged table": {true, "1"}, "damaged pulse": {false, "1"}, "newer pulse": {false, "2"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGroup(t, 1)
			a := g.join(lease.DefaultDuration, true)
			g.awaitEvenShares(a)
			a.link.Stall()
			defer a.link.Resume()
			subject := stream.Group(brokertest.Service).LeasePrefix() + "member." + a.ID()
			if damage.ofTable {
				subject = stream.Group(brokertest.Service).LeasePrefix() + "table"
			}
			js, _ := jetstream.New(g.broker.Raw(access.Operator))
			if _, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: nats.Header{"Switchyard-Format": {damage.format}}, Data: []byte("{")}); err != nil {
				t.Fatal(err)
			}
			g.awaitEvenShares(g.join(lease.DefaultDuration, false))
		})
	}
}
