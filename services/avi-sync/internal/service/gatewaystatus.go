package service

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/gateway"
)

func (s *syncer) syncGatewayClass(ctx context.Context, key reconcile.Key) error {
	class, err := s.cluster.api.classes.get(ctx, "", key.Name)
	if err != nil || class == nil {
		return err
	}
	if controller := string(class.Spec.ControllerName); controller != s.Model.Class {
		reconcile.Ignored(ctx, "its controller is "+controller)
		return nil
	}
	if fault := gateway.CheckClass(class); fault != nil {
		reconcile.Ignored(ctx, fault.String())
	}
	return s.cluster.api.classes.setStatus(ctx, class, gateway.SetClassStatus)
}

func (g *gatewayJob) outcomeOf(err error) gateway.Outcome {
	objects, _ := g.mirror.Objects(g.key)
	outcome := gateway.Outcome{Addresses: servingAddresses(objects)}
	switch fixed := slices.ContainsFunc(g.gateway.Spec.Addresses, func(a gatewayv1.GatewaySpecAddress) bool { return a.Value != "" }); {
	case isAddressRefusal(err) && fixed:
		outcome.Refusal = gateway.Faultf(gatewayv1.GatewayReasonAddressNotUsable, "%v", err)
	case isAddressRefusal(err):
		outcome.Refusal = gateway.Faultf(gatewayv1.GatewayReasonAddressNotAssigned, "%v", err)
	case reconcile.ResultOf(err).Permanent:
		outcome.Refusal = gateway.Faultf(gatewayv1.GatewayReasonInvalid, "%v", err)
	default:
		outcome.Unsettled = err != nil
	}
	return outcome
}

func (g *gatewayJob) publish(ctx context.Context, outcome gateway.Outcome) error {
	var failures []error
	for _, set := range g.plan.Sets {
		failures = append(failures, g.cluster.api.sets.setStatus(ctx, set, func(set *gatewayv1.ListenerSet) { g.plan.SetStatusOf(set, outcome) }))
	}
	return errors.Join(append(failures, g.cluster.api.gateways.setStatus(ctx, g.gateway, func(gw *gatewayv1.Gateway) { g.plan.SetStatus(gw, outcome) }))...)
}

// prepareRelease confirms that the Gateway, or its absence, is as the stream says. If it is no
// longer served, the statuses are mended before the address goes: afterwards nothing shows that they were ours.
func (g *gatewayJob) prepareRelease(ctx context.Context) error {
	api := g.cluster.api
	live, err := api.gateways.live.Get(ctx, g.key.Namespace, g.key.Name)
	switch {
	case err != nil:
		return err
	case (live == nil) != (g.gateway == nil), live != nil && (live.UID != g.gateway.UID || live.Generation != g.gateway.Generation):
		return reconcile.After(streamLag)
	case g.plan != nil:
		return nil
	}
	if objects, _ := g.mirror.Objects(g.key); live != nil && slices.Equal(publishedBy(live), servingAddresses(objects)) {
		err = api.gateways.setStatus(ctx, live, func(gw *gatewayv1.Gateway) { gw.Status = gatewayv1.GatewayStatus{} })
	}
	if live == nil {
		for _, set := range api.sets.known(gateway.Ref{Kind: gateway.KindGateway, NamespacedName: types.NamespacedName{Namespace: g.key.Namespace, Name: g.key.Name}}.String()) {
			err = errors.Join(err, api.sets.setStatus(ctx, set, gateway.Disown))
		}
	}
	return err
}

func publishedBy(gw *gatewayv1.Gateway) (addresses []netip.Addr) {
	for _, entry := range gw.Status.Addresses {
		ip, _ := netip.ParseAddr(entry.Value) // No VIP has the zero address.
		addresses = append(addresses, ip)
	}
	return addresses
}
