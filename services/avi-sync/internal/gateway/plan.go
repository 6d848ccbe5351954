package gateway

import (
	"net/netip"
	"slices"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// Plan is what becomes of a Gateway.
type Plan struct {
	Frontend model.Frontend
	Secrets  model.Secrets
	Warnings []model.Notice
	// Sets are all that name the Gateway, the oldest first.
	Sets []*v1.ListenerSet

	// refused is about the Gateway as a whole, and badAddress about its spec.addresses.
	refused, badAddress *Fault
	listeners           map[Ref][]*listener
	refusedSets         map[Ref]*Fault
}

// Plan takes a Gateway that is served.
func (p Planner) Plan(gateway *v1.Gateway, read Keyring) *Plan {
	self := RefTo(KindGateway, gateway)
	all, held := listenersOf(gateway), claims{}
	plan := &Plan{
		Frontend: model.Frontend{Key: model.GatewayKey(self.NamespacedName), Owner: Subject(KindGateway, gateway)},
		Sets:     slices.SortedFunc(slices.Values(p.Sets(self)), byAge), refused: p.checkGateway(gateway),
		listeners: map[Ref][]*listener{self: all}, refusedSets: map[Ref]*Fault{},
	}
	held.settle(all)
	for _, set := range plan.Sets {
		name := RefTo(KindListenerSet, set)
		if plan.refusedSets[name] = p.checkSet(set, gateway); plan.refusedSets[name] == nil {
			plan.listeners[name] = listenersIn(set, gateway)
			held.settle(plan.listeners[name])
			all = append(all, plan.listeners[name]...)
		}
	}
	held.noteOverlaps()
	plan.Secrets = p.checkCertificates(all, read)
	p.attachRoutes(all)
	plan.Frontend.Addresses, plan.badAddress = addressesOf(gateway)
	plan.fill(all, held)
	return plan
}

// MayHaveAddress is false if the Gateway is to get no new address. It is still served at one that it has.
func (p *Plan) MayHaveAddress() bool { return p.refused == nil && p.badAddress == nil }

func (p Planner) checkGateway(gateway *v1.Gateway) *Fault {
	switch class := p.Class(string(gateway.Spec.GatewayClassName)); {
	case class == nil:
		return Faultf(v1.GatewayReasonInvalid, "GatewayClass %s does not exist", gateway.Spec.GatewayClassName)
	case CheckClass(class) != nil:
		return CheckClass(class)
	case gateway.Spec.Infrastructure != nil && gateway.Spec.Infrastructure.ParametersRef != nil:
		return Faultf(v1.GatewayReasonInvalidParameters, "avi-sync takes no parametersRef")
	case slices.ContainsFunc(gateway.Spec.Addresses, func(a v1.GatewaySpecAddress) bool { return ptr.Deref(a.Type, v1.IPAddressType) != v1.IPAddressType }):
		return Faultf(v1.GatewayReasonUnsupportedAddress, "An address must be of type IPAddress")
	}
	return nil
}

func addressesOf(gateway *v1.Gateway) (addresses []netip.Addr, _ *Fault) {
	for _, given := range gateway.Spec.Addresses {
		ip, err := netip.ParseAddr(given.Value)
		switch ip = ip.Unmap(); {
		case given.Value == "":
		case err != nil || ip.IsUnspecified() || ip.IsMulticast():
			return nil, Faultf(v1.GatewayReasonAddressNotUsable, "%q is not a unicast IP address", given.Value)
		case slices.ContainsFunc(addresses, func(other netip.Addr) bool { return other.Is4() == ip.Is4() }):
			return nil, Faultf(v1.GatewayReasonAddressNotUsable, "A Gateway can have one address of each family, and %s is a second", ip)
		default:
			addresses = append(addresses, ip)
		}
	}
	return addresses, nil
}
