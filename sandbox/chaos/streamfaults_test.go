package chaos_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/gate"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/damage"
)

const (
	purge      = "purge subjects"
	remove     = "remove last messages"
	malform    = "publish malformed bodies"
	oldStores  = "bring back old stores"
	lostWrites = "lose writes at the brokers' kill"
)

// damageStream harms the last message of the workload's objects. Three times in four it
// restarts a service so that it has to load the result, and in two of those no watcher runs meanwhile.
func damageStream(harm damage.Kind) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		down := r.standing(f.service)
		if f.service == watcher {
			down = r.standing(witness)
		}
		if f.pick%4 == 3 {
			down = nil
		}
		reloading := len(down)
		if f.pick%2 == 0 {
			down = append(down, r.standing(watcher)...)
		}
		defer r.claim(f, append(names(down...), "stream")...)()
		var err error
		for _, p := range down {
			err = errors.Join(err, r.stop(p))
		}
		// Half of the time it harms so few that no guard would hold their deletes.
		harmed, stride := false, []int{1, 1, 5, 1, 4, 5}[f.pick]
		err = errors.Join(err, r.await(func(ctx context.Context) error {
			some, err := r.harmEach(ctx, harm, stride)
			harmed = harmed || some
			return err
		}))
		return effect(harmed, errors.Join(err, r.startAhead(f, down[:reloading], down[reloading:])))
	}
}

// startAhead starts the services, and the watchers a while later. Meanwhile it lets the
// services load the stream, as a watcher would that cannot reach its cluster.
func (r *rig) startAhead(f fault, services, watchers []*replica) error {
	grants := gate.Shipped()
	grants[witness] = []event.Resource{"configmaps"}
	conn, err := stream.Connect(stream.Options{URL: r.Broker.URL(), User: watcher, PasswordFile: filepath.Join(r.dir, "password")}, watcher, zap.NewNop(), health.NewBoard(zap.NewNop()))
	if err != nil {
		return err
	}
	defer conn.Close()
	if len(watchers) > 0 {
		_, err = grants.Serve(conn)
	}
	for i, p := range slices.Concat(services, watchers) {
		if i == len(services) {
			time.Sleep(f.lasting)
		}
		err = errors.Join(err, r.start(p))
	}
	return err
}

func (r *rig) harmEach(ctx context.Context, harm damage.Kind, stride int) (harmed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	events, err := r.js.Stream(ctx, event.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) { // A wipe came first, and we may have stopped the watchers.
		return false, nil
	}
	if err != nil {
		return false, err
	}
	info, err := events.Info(ctx, jetstream.WithSubjectFilter("k8s.*.*.*."+namespace+".*"))
	if err != nil {
		return false, err
	}
	for subjects := range slices.Chunk(slices.Sorted(maps.Keys(info.State.Subjects)), stride) {
		last, err := events.GetLastMsgForSubject(ctx, subjects[0])
		if err == nil {
			err = harm(ctx, r.js, events, last)
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) { // History may have turned over.
			return harmed, err
		}
		harmed = harmed || err == nil
	}
	return harmed, nil
}

// restoreOldStores puts the brokers back by some seconds, and has a service load that: while no
// watcher runs, or every other time under watchers that find their writes lost.
func (r *rig) restoreOldStores(f fault) error {
	if f.service == watcher {
		f.service = witness
	}
	services, watchers := r.standing(f.service), r.standing(watcher)
	defer r.claim(f, append(append(r.brokerNames(), "stream"), names(append(services, watchers...)...)...)...)()
	if f.pick%2 == 1 {
		watchers = nil
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	rollBack, err := r.Broker.Snapshot(r.t.TempDir())
	if err != nil {
		return err
	}
	time.Sleep(2 * f.lasting)
	for _, p := range append(services, watchers...) {
		err = errors.Join(err, r.stop(p))
	}
	// As for a wipe, the leases must have lapsed.
	for _, node := range r.Broker.Nodes {
		node.Kill()
	}
	time.Sleep(f.lasting)
	return errors.Join(err, rollBack(ctx), r.startAhead(f, services, watchers))
}

// loseWrites kills all brokers before their last second is on disk. They are back at once, under programs that ran on.
func (r *rig) loseWrites(f fault) error {
	defer r.claim(f, append(r.brokerNames(), "stream")...)()
	rollBack, err := r.Broker.Snapshot(r.t.TempDir())
	if err != nil {
		return err
	}
	before := r.lastRecord()
	time.Sleep(f.lasting / 4)
	after := r.lastRecord()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return effect(before != 0 && after > before, rollBack(ctx))
}

// lastRecord returns 0 if the brokers do not say.
func (r *rig) lastRecord() uint64 {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	records, err := r.js.Stream(ctx, stream.RecordStream)
	if err != nil {
		return 0
	}
	return records.CachedInfo().State.LastSeq
}
