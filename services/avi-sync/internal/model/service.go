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
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// Serves reports whether a Service gets an address.
func (c *Config) Serves(service *corev1.Service) bool { return c.WhyNot(service) == "" }

// WhyNot says why a Service gets no address from us, or is "".
func (c *Config) WhyNot(service *corev1.Service) string {
	switch spec := service.Spec; {
	case c.Excludes(service.Namespace):
		return whyExcluded
	case spec.Type != corev1.ServiceTypeLoadBalancer:
		return "its type is not LoadBalancer, so it gets no address of its own"
	case len(spec.Ports) == 0:
		return "it has no ports"
	case spec.LoadBalancerClass == nil && !c.ClasslessServices:
		return "it has no loadBalancerClass, and only " + c.Class + " is served"
	case spec.LoadBalancerClass != nil && *spec.LoadBalancerClass != c.Class:
		return "its loadBalancerClass is " + *spec.LoadBalancerClass + ", and only " + c.Class + " is served"
	}
	return ""
}

// Service returns the objects of a Service that is served at an address of its own.
func (c *Config) Service(backend Backend) Wanted {
	service := backend.Service
	b := c.builderFor(ServiceKey(service.Namespace, service.Name))
	request, badAddress := addressRequestOf(service)
	clients, badRange := allowedClients(service)
	b.Invalid = errors.Join(badAddress, badRange, c.checkPorts(len(service.Spec.Ports)))
	if key, shares := SharedVIPOf(service); key.Name != "" && !shares {
		b.warnf(ServiceRef(service), ReasonIgnored, "The annotation %s is ignored: it must be a name of up to 63 letters, digits, dots, dashes and underscores", annotationSharedVIP)
	}
	vs := b.virtualService(b.meta(b.NameOf(b.key)))
	b.listenAt(vs, request, c.DNSNames(service))
	b.forward(vs, b.addPorts(vs, vs.Name, backend, clients))
	b.add(vs)
	return b.Wanted
}

func (c *Config) checkPorts(count int) error {
	if limit := min(avi.MaxServices, cmp.Or(c.Limits.Pools, avi.MaxServices)); count > limit {
		return fmt.Errorf("that makes %d ports, and a virtual service can have %d", count, limit)
	}
	return nil
}

// addPorts adds a Service's pools, and applies its annotations.
func (b *builder) addPorts(vs *avi.VirtualService, prefix string, backend Backend, clients avi.ClientMatch) (ports []forwarding) {
	service, about := backend.Service, ServiceRef(backend.Service)
	for _, port := range service.Spec.Ports {
		servers, problem := b.servers(backend, port)
		if problem != nil {
			b.warnf(about, ReasonBackend, "%v", problem)
		}
		name := fmt.Sprintf("%s.%s-%d", prefix, strings.ToLower(string(protocolOf(port))), port.Port)
		ports = append(ports, forwarding{port.Port, protocolOf(port), b.add(b.pool(name, protocolOf(port), servers, service)), clients})
	}
	vs.TrafficEnabled = vs.TrafficEnabled && wordOf(service.Annotations, annotationNoTraffic) != "true"
	b.Warnings = append(b.Warnings, ignored(about, service.Annotations, b.tenant, annotationAddress, annotationSharedVIP, annotationNoTraffic)...)
	for _, name := range askedNames(service) {
		if !slices.Contains(b.DNSNames(service), name) {
			b.warnf(about, ReasonIgnored, "Avi gets no DNS record for %.255q from the annotation %s: that takes --dns-domain, and a name under NAMESPACE.DOMAIN", name, annotationHostname)
		}
	}
	return ports
}

func askedNames(service *corev1.Service) (names []string) {
	for _, name := range splitList(wordOf(service.Annotations, annotationHostname)) {
		names = append(names, strings.TrimSuffix(name, "."))
	}
	return names
}

// DNSNames returns a Service's. It may choose only within its namespace's domain, so that it takes no other's host.
func (c *Config) DNSNames(service *corev1.Service) []string {
	if c.Domain == "" {
		return nil
	}
	names := askedNames(service)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "."+service.Namespace+"."+c.Domain) })
	if c.ServiceNaming != "" {
		names = append(names, service.Name+c.ServiceNaming+service.Namespace+"."+c.Domain)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) (drop bool) {
		drop, seen[name] = seen[name] || len(seen) >= avi.MaxDNSNames || len(validation.IsDNS1123Subdomain(name)) > 0, true
		return drop
	})
}

func addressRequestOf(service *corev1.Service) (addressRequest, error) {
	families := familiesOf(service)
	request := addressRequest{v4: slices.Contains(families, corev1.IPv4Protocol), v6: slices.Contains(families, corev1.IPv6Protocol)}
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
