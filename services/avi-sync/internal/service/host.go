package service

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/switchyard-k8s/switchyard/internal/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// patience spaces the looks at what another key has yet to do.
var patience = backoff.Policy{First: 100 * time.Millisecond, Max: 15 * time.Second}

func (s *syncer) syncHost(ctx context.Context, key reconcile.Key) error {
	waits := s.waits.take(key) + 1
	routing := &model.Routing{}
	j := &job{key: key}
	j.want = func(config *model.Config, have []*avi.Stored) (model.Wanted, error) {
		served, err := s.cluster.ingressesOf(ctx, key, have)
		if err != nil {
			return model.Wanted{}, err
		}
		if routing = config.RouteHost(key.Name, served); routing.Needed && !s.runtime.DryRun() {
			if err := s.awaitParent(ctx, config, j, waits); err != nil {
				return model.Wanted{}, err
			}
		}
		backends, err := s.cluster.backendsOf(ctx, routing)
		return config.Host(routing, backends), err
	}
	err := s.converge(ctx, j)
	subjects := refsOf(routing.Ingresses)
	if recovered := s.events.warn(ctx, key, j.warnings, err, subjects); err == nil && (j.reshaped || recovered) {
		for _, about := range subjects {
			s.events.synced(about, "Avi has the rules of host "+key.Name)
		}
	}
	if err != nil {
		return err
	}
	return s.wakeStatuses(ctx, routing.Ingresses, key.Name, j.reshaped)
}

// awaitParent comes back later unless the host's parent exists.
func (s *syncer) awaitParent(ctx context.Context, config *model.Config, j *job, waits int) error {
	parent, delay := config.ParentOf(j.key.Name), patience.Delay(waits)
	// All hosts that wait for one parent share the looks at it.
	looks := []time.Time{{}, time.Now().Add(-delay / 2)}
	if j.failures > 0 {
		looks = []time.Time{time.Now()}
	}
	for _, notBefore := range looks {
		found, err := s.glimpse(ctx, parent, avi.KindVirtualService, notBefore)
		if err != nil || slices.ContainsFunc(found, func(vs *avi.Stored) bool { return vs.Metadata().Name == config.NameOf(parent) }) {
			return err
		}
	}
	s.waits.put(j.key, waits)
	return reconcile.After(delay)
}

// wakeStatuses tells the Ingresses that a host is served. It also looks at their
// status, since an earlier reconcile may have died before it told them.
func (s *syncer) wakeStatuses(ctx context.Context, served []*networkingv1.Ingress, host string, changed bool) error {
	for _, ingress := range served {
		listed := slices.ContainsFunc(ingress.Status.LoadBalancer.Ingress, func(entry networkingv1.IngressLoadBalancerIngress) bool {
			return entry.Hostname == statusHostname(host)
		})
		if s.runtime.DryRun() || (listed && !changed) {
			continue
		}
		if err := s.runtime.Wake(ctx, reconcile.Key{Resource: ingresses, Namespace: ingress.Namespace, Name: ingress.Name}); err != nil {
			return err
		}
	}
	return nil
}

func refsOf(all []*networkingv1.Ingress) (refs []corev1.ObjectReference) {
	for _, ingress := range all {
		refs = append(refs, model.IngressRef(ingress))
	}
	return refs
}
