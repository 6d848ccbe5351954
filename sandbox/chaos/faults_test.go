package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/testing/damage"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/relay"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// kind is a way to do harm. inject returns once it has undone it.
type kind struct {
	name   string
	weight int
	inject func(*rig, fault) error
}

// fault is all that the seed decides about one injection.
type fault struct {
	kind
	service string
	// pick, from 0 to 5, chooses among replicas, brokers or variants.
	pick int
	// gap is the time since the fault before.
	gap, lasting time.Duration
}

// errNoEffect is for a fault that nothing met, which does not count.
var errNoEffect = errors.New("it had no effect")

// effect returns the fault's failure, or else whether it took effect.
func effect(took bool, err error) error {
	if err == nil && !took {
		return errNoEffect
	}
	return err
}

const wipe = "wipe the brokers"

// The weights add up to 60. Faults that stop everything are rare, so that there is work to disturb.
var kinds = []kind{
	{"kill a replica", 7, onReplica((*rig).kill)},
	{"freeze a replica", 7, onReplica((*rig).freeze)},
	{"reset a replica's links", 3, onReplica(cutLinks(relay.Reset))},
	{"stall a replica's links", 4, onReplica(cutLinks(relay.Stall))},
	{"kill the active watcher", 2, onActiveWatcher((*rig).kill)},
	{"freeze the active watcher", 2, onActiveWatcher((*rig).freeze)},
	{"kill a broker", 2, (*rig).killBroker},
	{"freeze a broker", 2, (*rig).freezeBroker},
	{"reset a broker's routes", 1, cutRoutes(relay.Reset)},
	{"stall a broker's routes", 1, cutRoutes(relay.Stall)},
	{wipe, 1, (*rig).wipeBrokers},
	{"fill the brokers' disks", 1, (*rig).fillBrokers},
	{purge, 1, damageStream(damage.Purge)},
	{remove, 1, damageStream(damage.Remove)},
	{malform, 1, damageStream(damage.Null(event.Delete))},
	{oldStores, 1, (*rig).restoreOldStores},
	{lostWrites, 1, (*rig).loseWrites},
	{oldEtcd, 1, (*rig).restoreEtcd},
	{"restart the API server", 1, (*rig).restartAPIServer},
	{"compact the watches", 1, (*rig).compactWatches},
	{"outage of Calico's etcd", 1, (*rig).stopCalicoEtcd},
	{"outage of Avi", 2, simulatorOutage("Avi")},
	{"outage of GCE", 2, simulatorOutage("GCE")},
	{"outage of git", 1, (*rig).gitOutage},
	{"replay", 3, (*rig).replay},
	{"scale out", 2, (*rig).scaleOut},
	{"run the last release too", 4, (*rig).runReleased},
	{"scale to zero", 1, (*rig).scaleToZero},
	{"rolling restart", 2, (*rig).rollingRestart},
	{"narrow the watcher's scope", 1, (*rig).narrowScope},
}

// thawSlack is how long after a thaw a stale write may take to land and be seen.
const thawSlack = 3 * time.Second

// claim waits until no other fault has the parts, and logs this one's start.
func (r *rig) claim(f fault, parts ...string) (release func()) {
	release = r.lock(parts...)
	r.logFault(f, parts)
	return release
}

func (r *rig) lock(parts ...string) (release func()) {
	var held []*sync.Mutex
	for _, part := range slices.Sorted(slices.Values(parts)) {
		lock, _ := r.locks.LoadOrStore(part, &sync.Mutex{})
		held = append(held, lock.(*sync.Mutex))
		held[len(held)-1].Lock()
	}
	return func() {
		for _, lock := range held {
			lock.Unlock()
		}
	}
}

func (r *rig) logFault(f fault, parts []string) {
	r.logf("%s %v for %.1fs", f.name, parts, f.lasting.Seconds())
}

func names(replicas ...*replica) (names []string) {
	for _, p := range replicas {
		names = append(names, p.options.Name)
	}
	return names
}

type harm func(*rig, *replica, fault) error

func onReplica(do harm) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		p := r.replicas[f.service][f.pick%standing]
		defer r.claim(f, names(p)...)()
		return do(r, p, f)
	}
}

// onActiveWatcher holds both replicas while it looks, so that no other fault comes between.
func onActiveWatcher(do harm) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		f.service = watcher
		watchers := r.standing(watcher)
		var releases []func()
		for _, p := range watchers {
			release := sync.OnceFunc(r.lock(p.options.Name))
			defer release()
			releases = append(releases, release)
		}
		active := -1
		if err := r.await(func(context.Context) error {
			active = slices.IndexFunc(watchers, isActive)
			return Equal("a watcher is active", active >= 0, true)
		}); err != nil {
			return err
		}
		releases[1-active]()
		r.logFault(f, names(watchers[active]))
		return do(r, watchers[active], f)
	}
}

func isActive(p *replica) bool {
	active, _ := p.Metric("leader_election_master_status") // One that does not answer is not.
	return active == 1
}

func (r *rig) kill(p *replica, f fault) error {
	crash := p.Err()
	p.Kill()
	time.Sleep(f.lasting)
	return errors.Join(crash, r.start(p))
}

func (r *rig) freeze(p *replica, f fault) error {
	p.Freeze()
	time.Sleep(f.lasting)
	thawed := time.Now()
	p.Thaw()
	// The others make every write conditional. Avi has no conditional create or delete.
	if f.service == aviSync || f.service == witness {
		r.history.noteFreeze(f.service, thawed, time.Now().Add(thawSlack))
	}
	return nil
}

func cutLinks(mode relay.Mode) harm {
	return func(_ *rig, p *replica, f fault) error {
		cut(p.links, mode, f.lasting)
		return nil
	}
}

func cut(links []*relay.Relay, mode relay.Mode, lasting time.Duration) {
	for _, link := range links {
		link.Set(mode)
		defer link.Set(relay.Open)
	}
	time.Sleep(lasting)
}

// replay tries until the broker is in a state to take the order.
func (r *rig) replay(f fault) error {
	if f.service == watcher {
		f.service = witness
	}
	defer r.claim(f, f.service)()
	return r.await(func(ctx context.Context) error {
		_, err := r.operate(ctx, "replay", f.service, "--since", "1h")
		return err
	})
}

func (r *rig) scaleOut(f fault) error {
	p := r.replicas[f.service][spare]
	defer r.claim(f, names(p)...)()
	if err := r.start(p); err != nil {
		return err
	}
	time.Sleep(f.lasting)
	return r.stop(p)
}

// runReleased keeps clear of damage to the stream, which that release takes for deletes.
func (r *rig) runReleased(f fault) (err error) {
	if f.service == witness {
		f.service = watcher
	}
	p, working := r.replicas[f.service][released], "switchyard_partitions_owned"
	parts := append(names(p), "stream")
	if f.service == watcher {
		parts, working = append(parts, names(r.standing(watcher)...)...), "leader_election_master_status"
	}
	defer r.claim(f, parts...)()
	if err := r.start(p); err != nil {
		return err
	}
	if f.service == watcher { // The oldest replica is the active one.
		for _, other := range r.standing(watcher) {
			err = errors.Join(err, r.stop(other), r.start(other))
		}
	}
	time.Sleep(f.lasting)
	share, _ := p.Metric(working) // One that does not answer has none.
	return effect(share > 0, errors.Join(err, r.stop(p)))
}

func (r *rig) scaleToZero(f fault) error {
	return r.without(f, r.standing(f.service), func() error {
		time.Sleep(f.lasting)
		return nil
	})
}

func (r *rig) rollingRestart(f fault) (err error) {
	for _, p := range r.standing(f.service) {
		err = errors.Join(err, r.without(f, []*replica{p}, func() error { return nil }))
	}
	return err
}

func (r *rig) narrowScope(f fault) error {
	return r.without(f, r.standing(watcher), func() error {
		p := r.replicas[watcher][narrow]
		if err := r.start(p); err != nil {
			return err
		}
		listed := r.await(func(context.Context) error {
			synced, err := p.Metric("switchyard_watcher_resource_synced", "resource=configmaps")
			return errors.Join(err, Equal("the narrow watcher has synced", synced, 1))
		})
		time.Sleep(f.lasting)
		return errors.Join(listed, r.stop(p))
	})
}

// without stops replicas cleanly, and starts them again after meanwhile.
func (r *rig) without(f fault, replicas []*replica, meanwhile func() error) (err error) {
	defer r.claim(f, names(replicas...)...)()
	for _, p := range replicas {
		err = errors.Join(err, r.stop(p))
	}
	err = errors.Join(err, meanwhile())
	for _, p := range replicas {
		err = errors.Join(err, r.start(p))
	}
	return err
}

func kindNamed(name string) kind {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })
	if i < 0 {
		panic(fmt.Sprintf("no fault is called %q", name))
	}
	return kinds[i]
}
