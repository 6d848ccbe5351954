package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/plan"
)

const (
	nodes event.Resource = "nodes"
	// podRecheck is the wait for Kubernetes to delete the Pods of a deleted Node.
	podRecheck = 20 * time.Second
)

// These are the work that belongs to no Node: finding stray handles, and ending cool-downs.
var (
	handlesKey  = reconcile.Key{Resource: "ipam", Name: "handles"}
	cooldownKey = reconcile.Key{Resource: "ipam", Name: "cooldown"}
)

func nodeKey(name string) reconcile.Key { return reconcile.Key{Resource: nodes, Name: name} }

// syncer reconciles all that Calico holds for a Kubernetes Node, under that Node's key.
type syncer struct {
	*options
	runtime  *reconcile.Runtime
	nodes    *reconcile.Source[corev1.Node]
	pods     *reconcile.View[plan.Pod]
	live     live
	store    *store
	onEtcd   bool
	suspects *suspects
	metrics  *metrics
	// unexplained holds the keys that have asked for a sweep, so that each does so once.
	unexplained sync.Map
}

// Reconcile implements [reconcile.Reconciler].
func (s *syncer) Reconcile(ctx context.Context, key reconcile.Key) error {
	if _, err := s.store.open(ctx); err != nil {
		return err
	}
	switch key {
	case handlesKey:
		return s.collectHandles(ctx)
	case cooldownKey:
		return s.thaw(ctx)
	}
	object, err := s.nodes.Get(key)
	switch {
	case err != nil:
		return err
	case object.State == reconcile.Present:
		s.unexplained.Delete(key)
		return s.follow(ctx, object.Value)
	case object.State == reconcile.Absent, object.Deleted: // Removing asks the API server first.
		s.unexplained.Delete(key)
		s.suspects.review(key, nil)
		return s.remove(ctx, key.Name)
	}
	// Only a sweep, with its hold, may decide that a Node which the stream never mentioned is gone.
	if !slices.ContainsFunc(s.hostsOf(key.Name), holdsAnything) {
		s.unexplained.Delete(key)
	} else if _, asked := s.unexplained.LoadOrStore(key, true); !asked {
		s.runtime.SweepSoon()
	}
	return nil
}

// hostsOf returns the Calico Nodes of a Kubernetes Node, and what is under its own name without one.
func (s *syncer) hostsOf(name string) (hosts []plan.Host) {
	for _, node := range s.store.NodesOf(name) {
		hosts = append(hosts, plan.ReadHost(s.store, node.Name))
	}
	hosts = append(hosts, plan.ReadHost(s.store, name))
	// The mirror moves on between two reads, so only a host's own Node says whose it is.
	hosts = slices.DeleteFunc(hosts, func(h plan.Host) bool { return plan.Owner(h.Node) != name })
	slices.SortStableFunc(hosts, func(a, b plan.Host) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(hosts, func(a, b plan.Host) bool { return a.Name == b.Name })
}

// holdsAnything reports whether there would be anything to remove if the host's Node and Pods were gone.
func holdsAnything(h plan.Host) bool {
	return h.Node.Exists() || len(plan.Removal(h, func(calico.Allocation) bool { return true })) > 0
}

// list returns the Kubernetes Nodes that the datastore holds something for.
func (s *syncer) list(ctx context.Context) (keys []reconcile.Key, err error) {
	if _, err := s.store.open(ctx); err != nil {
		return nil, err
	}
	s.runtime.Notice(handlesKey)
	s.runtime.Notice(cooldownKey)
	for _, name := range s.store.Hosts() {
		if host := plan.ReadHost(s.store, name); plan.Owner(host.Node) != "" && holdsAnything(host) {
			keys = append(keys, nodeKey(plan.Owner(host.Node)))
		}
	}
	return keys, nil
}

// follow keeps the records of a Node that exists.
func (s *syncer) follow(ctx context.Context, node *corev1.Node) error {
	var unreadable error
	err := s.store.converge(ctx, func() (steps []calico.Change, _ error) {
		unreadable = nil
		hosts := s.hostsOf(node.Name)
		for _, h := range hosts {
			switch {
			case !s.onEtcd:
				steps = append(steps, plan.HostEndpoint(h, calico.NodeView(node), s.endpoints)...)
			case h.Node.Exists():
				if s.syncLabels {
					labels, err := plan.SyncLabels(h.Node, node.Labels)
					steps, unreadable = append(steps, labels...), errors.Join(unreadable, err)
				}
				steps = append(steps, plan.HostEndpoint(h, h.Node.Resource, s.endpoints)...)
			case s.createNodes && len(hosts) == 1:
				steps = append(steps, plan.CreateNode(h.Node))
			}
		}
		return steps, nil
	})
	if err != nil {
		return err
	}
	wait, err := s.collect(ctx, node)
	switch s.tell(ctx, node.Name); {
	case err != nil:
		return err
	case wait > 0 && unreadable != nil:
		return unreadable // Unlike a permanent error, this is retried soon enough for the wait.
	case wait > 0:
		return reconcile.After(wait)
	}
	return reconcile.Permanent(unreadable)
}

// remove asks the API server before each step, since the Node may come back at any time.
func (s *syncer) remove(ctx context.Context, name string) error {
	var waiting, exists bool
	known := pods{}
	err := s.store.converge(ctx, func() (steps []calico.Change, err error) {
		hosts := slices.DeleteFunc(s.hostsOf(name), func(h plan.Host) bool { return !holdsAnything(h) })
		if waiting = false; len(hosts) == 0 {
			return nil, nil
		}
		for _, h := range hosts {
			node := name
			if !h.Node.Exists() {
				node = "" // We do not know the host's name in Kubernetes.
			}
			leaks, err := s.live.leaks(ctx, h.Allocations(), node, known)
			if err != nil {
				return nil, err
			}
			leaked := func(a calico.Allocation) bool { return slices.Contains(leaks, a) }
			// Its machine may still be running them. Kubernetes deletes them within a minute or so.
			if slices.ContainsFunc(h.Allocations(), func(a calico.Allocation) bool {
				return known[podOf(a)] != nil && known[podOf(a)].Spec.NodeName == name && !leaked(a)
			}) && h.Node.Exists() {
				steps = append(steps, plan.Release(h, leaked)...)
			} else {
				steps = append(steps, plan.Removal(h, leaked)...)
			}
		}
		waiting = len(steps) == 0
		if exists, err = s.live.nodeExists(ctx, name); err != nil || exists {
			return nil, err
		}
		return steps, nil
	})
	switch {
	case err != nil, exists:
		return err
	case waiting:
		reconcile.Synced(ctx, "waiting for Kubernetes to delete its Pods, whose addresses stay until then")
		return reconcile.After(podRecheck)
	}
	s.tellRemoved(ctx, name)
	return nil
}
