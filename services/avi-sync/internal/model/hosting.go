package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

const (
	httpPort, httpsPort = 80, 443
	// acmeChallenges must be answered over HTTP, as they come before the certificate.
	acmeChallenges = "/.well-known/acme-challenge/"
)

// Backends holds what [Routing.Services] names.
type Backends map[types.NamespacedName]Backend

// Host returns the objects of a host.
func (c *Config) Host(r *Routing, backends Backends) Wanted {
	if !r.Needed {
		return Wanted{}
	}
	b := c.builderFor(r.Key)
	child := b.hosting(r, backends)
	child.Type, child.Parent = "VS_TYPE_VH_CHILD", avi.KindVirtualService.Named(c.NameOf(c.ParentOf(r.Key.Name)))
	child.Hosts = []avi.HostMatch{{Host: r.Key.Name, Rules: []avi.HostRule{{Name: "all-paths", Match: pathMatch(avi.BeginsWith, "/")}}}}
	b.add(child)
	return b.Wanted
}

// Parent returns the objects of a shared parent. Where a Secret is unusable, the
// certificate that was made from it stays if it is among the existing objects.
func (c *Config) Parent(r *Routing, backends Backends, secrets Secrets, existing []*avi.Stored) Wanted {
	if !r.Needed {
		return Wanted{}
	}
	b := c.builderFor(r.Key)
	parent := b.hosting(r, backends)
	v4, v6 := c.VIPNetwork.SubnetV4 != avi.Prefix{}, c.VIPNetwork.SubnetV6 != avi.Prefix{}
	parent.Type, parent.VIP = "VS_TYPE_VH_PARENT", b.addVIP(addressRequest{v4: v4 || !v6, v6: v6})
	parent.Listeners = []avi.Listener{listener(httpPort)}
	if parent.Certificates = b.addCertificates(r.Secrets, secrets, existing); len(parent.Certificates) > 0 {
		parent.Listeners = append(parent.Listeners, avi.Listener{Port: httpsPort, LastPort: httpsPort, TLS: true})
	}
	b.add(parent)
	return b.Wanted
}

// hosting adds the pools and the policy, and returns a virtual service that uses them.
func (b *builder) hosting(r *Routing, backends Backends) *avi.VirtualService {
	b.Warnings = slices.Clone(r.warnings)
	policy := &avi.HTTPPolicy{Meta: b.meta(b.NameOf(b.key)), CreatedBy: b.Creator()}
	add := func(rule avi.HTTPRule) {
		rule.RuleHeader = ruleHeader(len(policy.Requests.Rules) + 1)
		policy.Requests.Rules = append(policy.Requests.Rules, rule)
	}
	if r.secure && b.Redirect {
		match := pathMatch(avi.DoesNotBeginWith, acmeChallenges)
		match.Port = avi.PortMatch{Criterion: avi.IsIn, Ports: []int32{httpPort}}
		add(avi.HTTPRule{Match: match, Redirect: avi.Redirect{Protocol: "HTTPS", Port: httpsPort, Status: "HTTP_REDIRECT_STATUS_CODE_302"}})
	}
	pools := map[string]avi.Ref{}
	for _, c := range r.claims {
		name := b.poolName(c)
		servers, problem := b.serversOf(c, backends)
		if problem != nil {
			b.Warnings = append(b.Warnings, noticef(IngressRef(c.ingress), ReasonBackend, "Service %s: %v", c.service().Name, problem))
		}
		// A broken backend keeps its rule, so that its requests go to no other.
		if _, added := pools[name]; !added {
			pools[name] = b.addPool(name, corev1.ProtocolTCP, servers)
		}
		for _, match := range c.matches() {
			add(avi.HTTPRule{Match: match, Switch: avi.Switch{Action: "HTTP_SWITCHING_SELECT_POOL", Pool: pools[name]}})
		}
	}
	add(avi.HTTPRule{Match: pathMatch(avi.BeginsWith, "/"), Switch: avi.Switch{Action: "HTTP_SWITCHING_SELECT_LOCAL", Status: "HTTP_LOCAL_RESPONSE_STATUS_CODE_404"}})

	vs := b.virtualService(b.meta(b.NameOf(b.key), ingressMarker(r.Ingresses...)))
	vs.HostingType, vs.HTTPPolicies = "VS_TYPE_VH_ENHANCED", []avi.HTTPPolicyUse{{Index: 1, Policy: b.add(policy)}}
	return vs
}

func ingressMarker(ingresses ...*networkingv1.Ingress) avi.Marker {
	m := marker(markIngresses)
	for _, ingress := range ingresses {
		m.Values = append(m.Values, NameOfIngress(ingress).String())
	}
	return m
}

// matches takes two for a prefix, or /foo would match /foobar.
func (p pathPattern) matches() []avi.HTTPMatch {
	switch {
	case p.kind == exactPath:
		return []avi.HTTPMatch{pathMatch(avi.Equals, p.path)}
	case p.kind == elementPrefix && p.path != "":
		return []avi.HTTPMatch{pathMatch(avi.Equals, p.path), pathMatch(avi.BeginsWith, p.path+"/")}
	}
	return []avi.HTTPMatch{pathMatch(avi.BeginsWith, cmp.Or(p.path, "/"))}
}

func pathMatch(criterion, path string) avi.HTTPMatch {
	return avi.HTTPMatch{Path: avi.PathMatch{Criterion: criterion, Case: "SENSITIVE", Paths: []string{path}}}
}

func (c claim) port() string {
	port := ptr.Deref(c.backend.Service, networkingv1.IngressServiceBackend{}).Port
	return cmp.Or(port.Name, strconv.Itoa(int(port.Number))) // A port's name has a letter.
}

func (b *builder) poolName(c claim) string {
	return b.memberName(b.key, c.service().Namespace, c.service().Name, c.port())
}

func (c *Config) serversOf(claim claim, backends Backends) ([]avi.Server, error) {
	backend := backends[claim.service()]
	switch {
	case claim.backend.Service == nil:
		return nil, nil // Validate reports it.
	case backend.Service == nil:
		return nil, errors.New("it does not exist")
	case backend.Service.Spec.Type == corev1.ServiceTypeExternalName:
		return nil, errors.New("it is of type ExternalName, which has no endpoints")
	}
	for _, port := range backend.Service.Spec.Ports {
		if (port.Name == claim.port() || strconv.Itoa(int(port.Port)) == claim.port()) && protocolOf(port) == corev1.ProtocolTCP {
			return c.servers(backend, port)
		}
	}
	return nil, fmt.Errorf("it has no TCP port %s", claim.port())
}
