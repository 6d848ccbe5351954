package service

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// findIngresses returns the served ones that have the term, or are named.
func (c *cluster) findIngresses(ctx context.Context, term string, named []types.NamespacedName) ([]*networkingv1.Ingress, error) {
	found, err := c.ingressesByTerm.Find(term)
	if err != nil {
		return nil, err
	}
	var all []*networkingv1.Ingress
	settled := map[types.NamespacedName]bool{}
	for _, ingress := range found {
		if name := model.NameOfIngress(ingress.Value); ingress.State == reconcile.Present {
			all, settled[name] = append(all, ingress.Value), true
		} else {
			named = append(named, name)
		}
	}
	for _, name := range named {
		if settled[name] {
			continue
		}
		ingress, err := c.ingresses.get(ctx, name.Namespace, name.Name)
		if err != nil {
			return nil, err
		}
		if settled[name] = true; ingress != nil {
			all = append(all, ingress)
		}
	}
	return c.served(ctx, all...)
}

func (c *cluster) served(ctx context.Context, all ...*networkingv1.Ingress) ([]*networkingv1.Ingress, error) {
	classes, err := c.classes.all(ctx)
	return slices.DeleteFunc(all, func(i *networkingv1.Ingress) bool { return !c.config.ServesIngress(i, classes) }), err
}

// hostsUnder returns none unless it is given a wildcard.
func (c *cluster) hostsUnder(wildcard string) (keys []reconcile.Key) {
	found, _ := values(c.ingressesByTerm.Find(wildcard)) // What is in a view has decoded before.
	for _, ingress := range found {
		for _, host := range model.HostsOf(ingress) {
			if model.WildcardOf(host) == wildcard {
				keys = append(keys, model.HostKey(host))
			}
		}
	}
	return keys
}

func (c *cluster) servicesSharing(ctx context.Context, key reconcile.Key) ([]*corev1.Service, error) {
	if !c.services.Complete(key.Namespace) {
		all, err := c.services.listLeftOut(ctx, key.Namespace, "")
		return c.sharing(key, all), err
	}
	found, err := c.services.filedUnder(ctx, c.servicesByTerm, key.String())
	return c.sharing(key, found), err
}

func (c *cluster) sharing(key reconcile.Key, all []*corev1.Service) []*corev1.Service {
	return slices.DeleteFunc(all, func(service *corev1.Service) bool {
		asked, shares := model.SharedVIPOf(service)
		return !shares || asked != key || !c.config.Serves(service)
	})
}

// servicesAt returns those that have one of the addresses in their status.
func (c *cluster) servicesAt(namespace string, addresses []netip.Addr) (services []*corev1.Service) {
	for _, ip := range addresses {
		found, _ := values(c.servicesByTerm.Find(namespace + "@" + ip.String()))
		services = append(services, found...)
	}
	return services
}

func (c *cluster) backendOf(ctx context.Context, service *corev1.Service) (backend model.Backend, err error) {
	if backend.Service = service; c.config.NodePort {
		if backend.Nodes, err = c.nodes.all(ctx); err != nil {
			return backend, err
		}
	}
	if c.slices.Complete(service.Namespace) {
		backend.Slices, err = c.slices.filedUnder(ctx, c.slicesByService, service.Namespace+"/"+service.Name)
	} else {
		backend.Slices, err = c.slices.listLeftOut(ctx, service.Namespace, discoveryv1.LabelServiceName+"="+service.Name)
	}
	return backend, err
}

func (c *cluster) backendsOf(ctx context.Context, services []types.NamespacedName) (model.Backends, error) {
	backends := model.Backends{}
	for _, name := range services {
		service, err := c.services.get(ctx, name.Namespace, name.Name)
		if err == nil && service != nil {
			backends[name], err = c.backendOf(ctx, service)
		}
		if err != nil {
			return nil, err
		}
	}
	return backends, nil
}

func (c *cluster) podNetworks(ctx context.Context) (model.PodNetworks, error) {
	switch {
	case c.blocks != nil:
		return networksOf(ctx, c.blocks, (*model.BlockAffinity).AddTo)
	case c.ciliumNodes != nil:
		return networksOf(ctx, c.ciliumNodes, (*model.CiliumNode).AddTo)
	}
	return nil, nil
}

func networksOf[T any](ctx context.Context, from *source[T], add func(*T, model.PodNetworks)) (model.PodNetworks, error) {
	networks := model.PodNetworks{}
	all, err := from.all(ctx)
	for _, object := range all {
		add(object, networks)
	}
	return networks, err
}
