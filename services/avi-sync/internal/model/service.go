package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

const annotationAddress = "ako.vmware.com/load-balancer-ip"

// Serves reports whether a Service gets a virtual service.
func (c *Config) Serves(service *corev1.Service) bool {
	switch spec := service.Spec; {
	case c.excludes(service.Namespace), len(spec.Ports) == 0:
		return false
	case spec.Type != corev1.ServiceTypeLoadBalancer:
		return c.EastWest && spec.Type == corev1.ServiceTypeClusterIP && spec.ClusterIP != corev1.ClusterIPNone
	case spec.LoadBalancerClass == nil:
		return c.ClasslessServices
	default:
		return *spec.LoadBalancerClass == c.Class
	}
}

// Service returns the objects of a Service that is served.
func (c *Config) Service(backend Backend) Wanted {
	service := backend.Service
	b := c.builderFor(ServiceKey(service.Namespace, service.Name))
	request, badAddress := addressRequestOf(service)
	clients, badRange := allowedClients(service)
	if b.Invalid = errors.Join(badAddress, badRange); len(service.Spec.Ports) > avi.MaxServices {
		b.Invalid = fmt.Errorf("the Service has %d ports, and a virtual service can have %d", len(service.Spec.Ports), avi.MaxServices)
	}
	name := c.NameOf(b.key)
	if request.eastWest {
		name += ".east-west" // A virtual service cannot change its placement.
	}
	vs := b.virtualService(b.meta(name))
	vs.VIP, vs.EastWest = b.addVIP(request), request.eastWest
	var pools []avi.Ref
	for _, port := range service.Spec.Ports {
		servers, problem := c.servers(backend, port)
		if problem != nil {
			b.Warnings = append(b.Warnings, Notice{ServiceRef(service), ReasonBackend, problem.Error()})
		}
		pools = append(pools, b.addPool(fmt.Sprintf("%s.%s-%d", name, strings.ToLower(string(protocolOf(port))), port.Port), protocolOf(port), servers))
	}
	if request.eastWest && !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return !isHTTP(port) }) {
		for i, port := range service.Spec.Ports {
			vs.Listeners = append(vs.Listeners, listener(port.Port))
			vs.PoolsByPort = append(vs.PoolsByPort, avi.PoolByPort{Port: port.Port, Pool: pools[i]})
		}
	} else {
		b.forward(vs, service.Spec.Ports, pools, clients)
	}
	b.add(vs)
	return b.Wanted
}

func isHTTP(port corev1.ServicePort) bool {
	byName := port.Name == "http" || strings.HasPrefix(port.Name, "http-")
	return protocolOf(port) == corev1.ProtocolTCP && (byName || slices.Contains([]int32{80, 443, 8080, 8443}, port.Port))
}

// forward makes vs pass each port's connections to the pool of the same index.
func (b *builder) forward(vs *avi.VirtualService, ports []corev1.ServicePort, pools []avi.Ref, clients avi.ClientMatch) {
	profiles := map[corev1.Protocol]avi.Ref{corev1.ProtocolTCP: profileTCPFast, corev1.ProtocolUDP: profileUDP, corev1.ProtocolSCTP: profileSCTP}
	if b.Enterprise {
		profiles[corev1.ProtocolTCP] = profileTCPProxy
	}
	// The last that any port has is the virtual service's own, and the other ports override it.
	for _, protocol := range []corev1.Protocol{corev1.ProtocolSCTP, corev1.ProtocolUDP, corev1.ProtocolTCP} {
		if slices.ContainsFunc(ports, func(port corev1.ServicePort) bool { return protocolOf(port) == protocol }) {
			vs.NetworkProfile = profiles[protocol]
		}
	}
	policy := &avi.L4Policy{Meta: b.meta(vs.Name), CreatedBy: b.Creator()}
	for i, port := range ports {
		l := listener(port.Port)
		if profile := profiles[protocolOf(port)]; profile != vs.NetworkProfile {
			l.NetworkProfile = profile
		}
		vs.Listeners = append(vs.Listeners, l)
		policy.Connections.Rules = append(policy.Connections.Rules, avi.L4Rule{
			RuleHeader: ruleHeader(i + 1),
			Match: avi.L4Match{
				Port:     avi.PortMatch{Criterion: avi.IsIn, Ports: []int32{port.Port}},
				Protocol: avi.ProtocolMatch{Criterion: avi.IsIn, Protocol: "PROTOCOL_" + string(protocolOf(port))},
				Client:   clients,
			},
			Action: avi.L4Action{Select: avi.PoolSelection{Type: "L4_RULE_ACTION_SELECT_POOL", Pool: pools[i]}},
		})
	}
	vs.ApplicationProfile, vs.CloseWhenDown = profileL4, true
	vs.L4Policies = []avi.L4PolicyUse{{Index: 1, Policy: b.add(policy)}}
}

func addressRequestOf(service *corev1.Service) (addressRequest, error) {
	families := familiesOf(service)
	request := addressRequest{
		v4: slices.Contains(families, corev1.IPv4Protocol), v6: slices.Contains(families, corev1.IPv6Protocol),
		eastWest: service.Spec.Type != corev1.ServiceTypeLoadBalancer,
	}
	if request.eastWest {
		return request, nil
	}
	source, text := "spec.loadBalancerIP", strings.TrimSpace(service.Spec.LoadBalancerIP)
	if text == "" {
		source, text = "the annotation "+annotationAddress, service.Annotations[annotationAddress]
	}
	for _, word := range splitList(text) {
		ip, err := netip.ParseAddr(word)
		if ip = ip.Unmap(); err != nil || ip.Zone() != "" || !ip.IsGlobalUnicast() {
			return request, fmt.Errorf("%s has %.60q, which is not a unicast IP address", source, word)
		}
		fixed := &request.fixedV6
		if ip.Is4() {
			fixed = &request.fixedV4
		}
		if fixed.IsValid() {
			return request, fmt.Errorf("%s has two addresses of one family", source)
		}
		*fixed = ip
	}
	// Avi is a proxy, so a single-stack Service can have an address of either family.
	if len(families) == 1 && cmp.Or(request.fixedV4, request.fixedV6).IsValid() {
		request.v4, request.v6 = request.fixedV4.IsValid(), request.fixedV6.IsValid()
	}
	return request, nil
}

func allowedClients(service *corev1.Service) (match avi.ClientMatch, _ error) {
	ranges := cmp.Or(strings.Join(service.Spec.LoadBalancerSourceRanges, ","), service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
	for _, word := range splitList(ranges) {
		subnet, err := netip.ParsePrefix(word)
		if err != nil {
			return match, fmt.Errorf("the source range %.60q is not a CIDR", word)
		}
		match.Criterion, match.Prefixes = avi.IsIn, append(match.Prefixes, avi.PrefixOf(subnet))
	}
	return match, nil
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
