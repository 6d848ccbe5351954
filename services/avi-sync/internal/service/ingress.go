package service

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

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
	knownForeign, distrusted := s.foreignStatus.take(key), s.distrusted.take(key)
	object, err := s.ingresses.Get(key)
	if err != nil || object.State != reconcile.Present {
		s.events.warn(ctx, key, nil, nil, nil)
		return err
	}
	ingress := object.Value
	served, err := s.cluster.served(ctx, ingress)
	if err != nil {
		if distrusted {
			s.distrusted.put(key, true)
		}
		return err
	}
	if len(served) == 0 {
		return s.withdrawStatus(ctx, key, ingress, knownForeign)
	}
	if err = s.publishIngress(ctx, ingress, distrusted); err == nil {
		err = reconcile.Permanent(model.Validate(ingress))
	} else if distrusted {
		s.distrusted.put(key, true)
	}
	s.events.warn(ctx, key, nil, err, []corev1.ObjectReference{model.IngressRef(ingress)})
	return err
}

func (s *syncer) publishIngress(ctx context.Context, ingress *networkingv1.Ingress, distrusted bool) error {
	began := time.Now()
	if _, _, err := s.open(ctx); err != nil {
		return err
	}
	var entries []statusEntry
	var all []netip.Addr
	for _, host := range model.HostsOf(ingress) {
		// Avi is read only if the status lacks what we know.
		addresses, err := s.addressesOfHost(ctx, ingress, host, time.Time{})
		unlisted := func(ip netip.Addr) bool { return !hasEntry(ingress.Status.LoadBalancer.Ingress, entryFor(host, ip)) }
		if err == nil && (distrusted || len(addresses) == 0 || slices.ContainsFunc(addresses, unlisted)) {
			addresses, err = s.addressesOfHost(ctx, ingress, host, began)
		}
		if err != nil {
			return err
		}
		for _, ip := range addresses {
			if entry := entryFor(host, ip); !hasEntry(entries, entry) {
				entries, all = append(entries, entry), append(all, ip)
			}
		}
	}
	if slices.EqualFunc(entries, ingress.Status.LoadBalancer.Ingress, sameEntry) {
		return nil
	}
	err := patchStatus(ctx, s, s.kube.NetworkingV1().Ingresses(ingress.Namespace), preconditionOf(ingress), entries)
	if err == nil && len(all) > 0 {
		slices.SortFunc(all, netip.Addr.Compare)
		s.events.synced(model.IngressRef(ingress), "Avi serves it at "+join(slices.Compact(all)))
	}
	return err
}

// addressesOfHost returns none until Avi has the Ingress's rules for the host.
func (s *syncer) addressesOfHost(ctx context.Context, ingress *networkingv1.Ingress, host string, notBefore time.Time) ([]netip.Addr, error) {
	parent, carrier := s.Model.ParentOf(host), model.HostKey(host)
	if host == model.AnyHost {
		carrier = parent
	}
	services, err := s.glimpse(ctx, carrier, avi.KindVirtualService, notBefore)
	if err != nil {
		return nil, err
	}
	if len(services) == 0 {
		return listedFor(ingress, host), nil // A child that was deleted by hand is about to be back.
	}
	switch vs := services[0].Object.(*avi.VirtualService); {
	case !slices.Contains(model.IngressesOf(vs), model.NameOfIngress(ingress)):
		return nil, nil
	case carrier != parent && vs.Parent.Name != s.Model.NameOf(parent):
		return listedFor(ingress, host), nil // Its old parent serves it until it has moved.
	}
	vips, err := s.glimpse(ctx, parent, avi.KindVIP, notBefore)
	return addressesOf(vips), err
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

// statusHostname leaves out a wildcard, which the API server refuses there.
func statusHostname(host string) string {
	if strings.HasPrefix(host, "*") {
		return ""
	}
	return host
}

// listedFor returns the addresses that the status has under a host's name.
func listedFor(ingress *networkingv1.Ingress, host string) (addresses []netip.Addr) {
	for _, entry := range ingress.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(entry.IP); err == nil && entry.Hostname == host && host != model.AnyHost {
			addresses = append(addresses, ip)
		}
	}
	return addresses
}

func entryFor(host string, ip netip.Addr) statusEntry {
	return statusEntry{IP: ip.String(), Hostname: statusHostname(host)}
}

func sameEntry(a, b statusEntry) bool { return a.IP == b.IP && a.Hostname == b.Hostname }

func hasEntry(entries []statusEntry, entry statusEntry) bool {
	return slices.ContainsFunc(entries, func(other statusEntry) bool { return sameEntry(entry, other) })
}
