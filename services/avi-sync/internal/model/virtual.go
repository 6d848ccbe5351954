package model

import (
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// The controller's own profiles.
var (
	profileL4 = avi.KindApplicationProfile.Named("System-L4-Application")
	// profileHTTP is for hosts with TLS too: System-Secure-HTTP would redirect every path by itself.
	profileHTTP = avi.KindApplicationProfile.Named("System-HTTP")

	profileTCPProxy = avi.KindNetworkProfile.Named("System-TCP-Proxy")
	profileTCPFast  = avi.KindNetworkProfile.Named("System-TCP-Fast-Path")
	profileUDP      = avi.KindNetworkProfile.Named("System-UDP-Fast-Path")
	profileSCTP     = avi.KindNetworkProfile.Named("System-SCTP-Proxy")
)

// addressRequest says which families a VIP has, and fixes the addresses that are valid.
type addressRequest struct {
	v4, v6           bool
	fixedV4, fixedV6 netip.Addr
	eastWest         bool
}

// addVIP names the VIP after the request: an address cannot be changed in
// place, and the old one serves until the new one exists.
func (b *builder) addVIP(request addressRequest) avi.Ref {
	allocation := avi.Allocation{
		ID: "0", Enabled: true, Automatic: true, Families: avi.DualStack,
		V4: avi.AddressOf(request.fixedV4), V6: avi.AddressOf(request.fixedV6),
	}
	if !request.eastWest { // East-west addresses come from the cloud's own network for them.
		allocation.Network = b.VIPNetwork
	}
	switch {
	case !request.v6:
		allocation.Families, allocation.Network.SubnetV6 = avi.OnlyV4, avi.Prefix{}
	case !request.v4:
		allocation.Families, allocation.Network.SubnetV4 = avi.OnlyV6, avi.Prefix{}
	}
	name := b.NameOf(b.key) + "." + digest(allocation.Families, allocation.V4.Addr, allocation.V6.Addr, strconv.FormatBool(request.eastWest))
	return b.add(&avi.VIP{
		Meta: b.meta(name), Cloud: avi.KindCloud.Named(b.Cloud), VRF: avi.KindVRF.Named(b.VRF),
		EastWest: request.eastWest, Allocations: []avi.Allocation{allocation},
	})
}

func (b *builder) addPool(name string, protocol corev1.Protocol, servers []avi.Server) avi.Ref {
	return b.add(&avi.Pool{
		Meta: b.meta(name), CreatedBy: b.Creator(), Cloud: avi.KindCloud.Named(b.Cloud), VRF: avi.KindVRF.Named(b.VRF),
		Enabled: true, HealthMonitors: []avi.Ref{avi.KindHealthMonitor.Named("System-" + string(protocol))},
		DrainMinutes: 1, Servers: servers, Networks: b.ServerNetworks,
	})
}

// virtualService returns a normal one, with no ports.
func (b *builder) virtualService(meta avi.Meta) *avi.VirtualService {
	return &avi.VirtualService{
		Meta: meta, CreatedBy: b.Creator(), Cloud: avi.KindCloud.Named(b.Cloud), VRF: avi.KindVRF.Named(b.VRF),
		EngineGroup: avi.KindEngineGroup.Named(b.EngineGroup), Enabled: true, TrafficEnabled: true,
		Type: "VS_TYPE_NORMAL", HostingType: "VS_TYPE_VH_SNI", ApplicationProfile: profileHTTP, NetworkProfile: profileTCPProxy,
	}
}

func listener(port int32) avi.Listener { return avi.Listener{Port: port, LastPort: port} }

func ruleHeader(index int) avi.RuleHeader {
	return avi.RuleHeader{Name: "rule-" + strconv.Itoa(index), Index: index, Enabled: true}
}
