package service

import (
	"context"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// rechecks are wake-ups of an Ingress whose replica cannot trust its mirror,
// since what it read there has become wrong. They share the Ingress's partition.
const rechecks event.Resource = "rechecks.avi"

// wakeStatuses tells Ingresses what a reconcile of a host, or of the parent that
// carries AnyHost, means for their status. It wakes any that lacks the host,
// since an earlier reconcile may have died before it told them.
func (s *syncer) wakeStatuses(ctx context.Context, j *job, served []*networkingv1.Ingress, host string) error {
	wakes := map[types.NamespacedName]event.Resource{}
	var moved bool
	for _, object := range j.before {
		if vs, ok := object.Object.(*avi.VirtualService); ok {
			moved = host != model.AnyHost && vs.Parent.Name != s.Model.NameOf(s.Model.ParentOf(host))
			for _, name := range model.IngressesOf(vs) {
				wakes[name] = rechecks // Unless it is still served.
			}
		}
	}
	for _, ingress := range served {
		name := model.NameOfIngress(ingress)
		concerned := slices.Contains(model.HostsOf(ingress), host)
		listed := slices.ContainsFunc(ingress.Status.LoadBalancer.Ingress, func(entry statusEntry) bool { return entry.Hostname == statusHostname(host) })
		switch _, carried := wakes[name]; {
		case !concerned, carried && listed && !moved:
			delete(wakes, name)
		case listed:
			wakes[name] = rechecks
		default:
			wakes[name] = ingresses
		}
	}
	for name, resource := range wakes {
		if err := s.wake(ctx, resource, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) wake(ctx context.Context, resource event.Resource, ingress types.NamespacedName) error {
	if s.runtime.DryRun() {
		return nil
	}
	return s.runtime.Wake(ctx, reconcile.Key{Resource: resource, Namespace: ingress.Namespace, Name: ingress.Name})
}

// recheck needs to be no more durable than this: a next owner loads its mirror anew.
func (s *syncer) recheck(key reconcile.Key) {
	key.Resource = ingresses
	s.distrusted.put(key, true)
	s.runtime.Notice(key)
}
