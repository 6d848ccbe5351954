package service

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

type statusEntry = networkingv1.IngressLoadBalancerIngress

// syncIngress is the only writer of an Ingress's status, whichever replicas serve its hosts.
func (s *syncer) syncIngress(ctx context.Context, key reconcile.Key) error {
	knownForeign := s.foreignStatus.take(key)
	object, err := s.ingresses.Get(key)
	if err != nil || object.State != reconcile.Present {
		s.events.warn(ctx, key, nil, nil, nil)
		return err
	}
	ingress := object.Value
	served, err := s.cluster.served(ctx, ingress)
	if err != nil {
		return err
	}
	if len(served) == 0 {
		reconcile.Ignored(ctx, s.Model.WhyNotIngress(ingress))
		return s.withdrawStatus(ctx, key, ingress, knownForeign)
	}
	err = cmp.Or(s.publishIngress(ctx, key, ingress), reconcile.Permanent(model.Validate(ingress)))
	s.events.warn(ctx, key, s.Model.Review(ingress), err, []corev1.ObjectReference{model.IngressRef(ingress)})
	return err
}

// publishIngress lists each host at its front. Until there is one, it only drops the hosts that are lost.
func (s *syncer) publishIngress(ctx context.Context, key reconcile.Key, ingress *networkingv1.Ingress) error {
	config, _, err := s.open(ctx)
	if err := cmp.Or(err, s.checkAKO(model.PublishedIn(ingress))); err != nil {
		return err
	}
	v := s.survey(ctx, config, key)
	standing := v.planner.StandingOf(ingress)
	var (
		entries   []statusEntry
		addresses []netip.Addr
	)
	current := ingress.Status.LoadBalancer.Ingress
	add := func(entry statusEntry) {
		if !slices.ContainsFunc(entries, func(other statusEntry) bool { return sameEntry(entry, other) }) {
			entries = append(entries, entry)
		}
	}
	for _, host := range standing.Hosts {
		serving := v.addressesAt(standing.Fronts[host], config.Home(ingress.Namespace))
		for _, ip := range serving {
			if add(statusEntry{IP: ip.String(), Hostname: model.StatusHostname(host)}); !slices.Contains(addresses, ip) {
				addresses = append(addresses, ip)
			}
		}
		for _, entry := range current {
			if len(serving) == 0 && entry.Hostname == model.StatusHostname(host) {
				add(entry)
			}
		}
	}
	if err := v.check(); err != nil {
		return err
	}
	if !slices.EqualFunc(entries, current, sameEntry) {
		if err := patchStatus(ctx, s, s.kube.NetworkingV1().Ingresses(ingress.Namespace), preconditionOf(ingress), entries); err != nil {
			return err
		}
		if len(addresses) > 0 {
			s.events.synced(model.IngressRef(ingress), "Avi serves it at "+join(addresses))
		}
	}
	if len(addresses) > 0 {
		reconcile.Synced(ctx, "Avi serves it at "+join(addresses))
	} else {
		reconcile.Partial(ctx, "it has no address yet")
	}
	var lagging []reconcile.Key
	for _, host := range standing.Lagging {
		lagging = append(lagging, model.HostKey(host))
	}
	return s.recheck(ctx, lagging...)
}

// addressesAt takes the zero key for a front that is not there yet, and will most likely be home.
func (v *survey) addressesAt(front, home reconcile.Key) []netip.Addr {
	if v.Rely(cmp.Or(front, home)); front == (reconcile.Key{}) {
		return nil
	}
	return addressesInUse(inTenant(v.config.Tenant, v.objectsOf(front)))
}

// inTenant leaves out what is left from other settings, and on its way out.
func inTenant(tenant string, objects []*avi.Stored) []*avi.Stored {
	return slices.DeleteFunc(slices.Clone(objects), func(object *avi.Stored) bool { return object.Metadata().Tenant.Name != tenant })
}

// withdrawStatus clears the addresses of an Ingress that is no longer served, if
// it was we who wrote them. The API server's record of that outlasts the Avi objects.
func (s *syncer) withdrawStatus(ctx context.Context, key reconcile.Key, ingress *networkingv1.Ingress, knownForeign string) error {
	s.events.warn(ctx, key, nil, nil, nil)
	if len(ingress.Status.LoadBalancer.Ingress) == 0 {
		return nil
	}
	status := fmt.Sprint(ingress.UID, ingress.Status.String())
	if status != knownForeign {
		live, err := s.cluster.ingresses.live.Get(ctx, key.Namespace, key.Name)
		if err != nil || live == nil {
			return err
		}
		if slices.ContainsFunc(live.ManagedFields, func(m metav1.ManagedFieldsEntry) bool {
			return m.Manager == s.fieldManager() && m.Subresource == "status"
		}) {
			if live.Generation != ingress.Generation {
				return reconcile.After(streamLag)
			}
			unchanged := precondition{Name: live.Name, UID: live.UID, ResourceVersion: live.ResourceVersion}
			return patchStatus(ctx, s, s.kube.NetworkingV1().Ingresses(key.Namespace), unchanged, []statusEntry(nil))
		}
	}
	s.foreignStatus.put(key, status)
	return nil
}

func sameEntry(a, b statusEntry) bool { return a.IP == b.IP && a.Hostname == b.Hostname }
