package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/relay"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const filler = "FILLER"

func (r *rig) brokerNames() (names []string) {
	for _, node := range r.Broker.Nodes {
		names = append(names, node.Name())
	}
	return names
}

func (r *rig) killBroker(f fault) error {
	node := r.Broker.Nodes[f.pick%r.brokers]
	defer r.claim(f, node.Name())()
	crash := node.Err()
	node.Kill()
	time.Sleep(f.lasting)
	return errors.Join(crash, node.Restart())
}

func (r *rig) freezeBroker(f fault) error {
	node := r.Broker.Nodes[f.pick%r.brokers]
	defer r.claim(f, node.Name())()
	node.Freeze()
	defer node.Thaw()
	time.Sleep(f.lasting)
	return nil
}

// cutRoutes parts a broker from both of its peers, or from one. Its clients still reach it.
func cutRoutes(mode relay.Mode) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		node, peers := f.pick%3, []int{(f.pick + 1) % 3, (f.pick + 2) % 3}
		if f.pick >= 4 {
			peers = peers[:1]
		}
		defer r.claim(f, "routes")()
		var links []*relay.Relay
		for _, peer := range peers {
			links = append(links, r.routes[[2]int{node, peer}], r.routes[[2]int{peer, node}])
		}
		r.logf("  %s loses %d of its peers", r.Broker.Nodes[node].Name(), len(peers))
		cut(links, mode, f.lasting)
		return nil
	}
}

// wipeBrokers stays down for a while, so that some deletes leave no tombstone.
func (r *rig) wipeBrokers(f fault) (err error) {
	defer r.claim(f, r.brokerNames()...)()
	for _, node := range r.Broker.Nodes {
		err = errors.Join(err, node.Err())
		node.Kill()
	}
	time.Sleep(f.lasting)
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return errors.Join(err, r.Broker.Wipe(ctx))
}

// fillBrokers uses up max_file_store with a stream of its own.
func (r *rig) fillBrokers(f fault) error {
	defer r.claim(f, r.brokerNames()...)()
	err := r.await(r.fill)
	time.Sleep(f.lasting)
	return errors.Join(err, r.await(r.empty))
}

// fill returns nil once most brokers are over their limit. It asks them, since
// a full cluster lets a publish time out as often as it refuses one.
func (r *rig) fill(ctx context.Context) error {
	filling, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := r.js.CreateStream(filling, jetstream.StreamConfig{Name: filler, Replicas: r.brokers})
	for err == nil {
		_, err = r.js.Publish(filling, filler, make([]byte, storeLimit/8))
	}
	full, _ := r.fullBrokers(ctx)
	if full <= r.brokers/2 {
		return fmt.Errorf("%d brokers are full: %w", full, err)
	}
	r.logf("  %d brokers are full", full)
	return nil
}

// empty asks them too. A leader says "not found" once it has proposed the delete, which
// it may never commit, and brokers that stay full elect no leader for any stream.
func (r *rig) empty(ctx context.Context) error {
	deleting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := r.js.DeleteStream(deleting, filler); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	full, err := r.fullBrokers(ctx)
	return errors.Join(err, Equal("full brokers", full, 0))
}

func (r *rig) fullBrokers(ctx context.Context) (full int, _ error) {
	for node := range r.brokers {
		body, err := probe.Get(ctx, r.Broker.MonitorURL(node)+"/jsz")
		var usage struct{ Storage int }
		if err == nil {
			err = json.Unmarshal(body, &usage)
		}
		if err != nil {
			return full, err
		}
		if usage.Storage > storeLimit {
			full++
		}
	}
	return full, nil
}
