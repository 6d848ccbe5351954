package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/switchyard-k8s/switchyard/event"
)

// Routing is what several Ingresses together ask of a host or of a parent, with
// their conflicts settled. It says what else must be read to build the objects.
type Routing struct {
	Key event.Key
	// Ingresses are those whose rules the key's own virtual service carries, oldest first.
	Ingresses []*networkingv1.Ingress
	// Secrets hold the certificates, the oldest Ingress's first.
	Secrets []SecretUse
	// Needed is false if no Ingress has a use for the key.
	Needed bool

	// claims are in the order in which a request tries them.
	claims   []claim
	secure   bool
	warnings []Notice
}

// SecretUse is a TLS Secret that an Ingress names for a host.
type SecretUse struct {
	Secret  types.NamespacedName
	Ingress *networkingv1.Ingress
	host    string
}

type pathKind int

const (
	exactPath pathKind = iota
	// elementPrefix matches whole elements of the path, and textPrefix any text.
	elementPrefix
	textPrefix
	// defaultBackend matches what nothing else does.
	defaultBackend
)

type pathPattern struct {
	kind pathKind
	path string
}

type claim struct {
	pathPattern
	ingress *networkingv1.Ingress
	backend networkingv1.IngressBackend
}

// patternOf gives the same result for all spellings of one match.
func patternOf(path networkingv1.HTTPIngressPath) pathPattern {
	trimmed := strings.TrimRight(path.Path, "/")
	switch kind := ptr.Deref(path.PathType, networkingv1.PathTypeImplementationSpecific); {
	case kind == networkingv1.PathTypeExact:
		return pathPattern{exactPath, path.Path}
	case kind == networkingv1.PathTypePrefix, trimmed == "":
		return pathPattern{elementPrefix, trimmed}
	}
	return pathPattern{textPrefix, path.Path}
}

// precedence puts exact paths first, then the longest prefix, then the default backend.
func precedence(a, b claim) int {
	rank := func(c claim) int { return map[pathKind]int{exactPath: -1, defaultBackend: 1}[c.kind] }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(b.path), len(a.path)))
}

// Services returns those that traffic goes to.
func (r *Routing) Services() (names []types.NamespacedName) {
	seen := map[types.NamespacedName]bool{}
	for _, c := range r.claims {
		if name := c.service(); name.Name != "" && !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

func (c claim) service() types.NamespacedName {
	return types.NamespacedName{Namespace: c.ingress.Namespace, Name: ptr.Deref(c.backend.Service, networkingv1.IngressServiceBackend{}).Name}
}

// RouteHost takes served Ingresses, and ignores those that lack the host.
func (c *Config) RouteHost(host string, ingresses []*networkingv1.Ingress) *Routing {
	r := &Routing{Key: HostKey(host)}
	holders := map[pathPattern]claim{}
	for _, ingress := range slices.SortedFunc(slices.Values(ingresses), byAge) {
		if len(ingress.Spec.Rules) > 0 || host != AnyHost {
			if !slices.ContainsFunc(ingress.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == host }) {
				continue
			}
		}
		if r.Needed && c.ExclusiveHosts && ingress.Namespace != r.Ingresses[0].Namespace {
			r.conflict(ingress, r.Ingresses[0], describeHost(host))
			continue
		}
		r.Ingresses, r.Needed = append(r.Ingresses, ingress), true
		r.useSecrets(ingress, host)
		for _, next := range claimsOf(ingress, host) {
			switch holder, held := holders[next.pathPattern]; {
			case !held:
				r.claims, holders[next.pathPattern] = append(r.claims, next), next
			case !holder.sameBackend(next):
				r.conflict(ingress, holder.ingress, next.describe()+" of "+describeHost(host))
			}
		}
	}
	slices.SortStableFunc(r.claims, precedence)
	return r
}

func claimsOf(ingress *networkingv1.Ingress, host string) (claims []claim) {
	for _, rule := range ingress.Spec.Rules {
		for _, path := range pathsOf(rule) {
			if rule.Host == host {
				claims = append(claims, claim{patternOf(path), ingress, path.Backend})
			}
		}
	}
	if ingress.Spec.DefaultBackend != nil {
		claims = append(claims, claim{pathPattern{kind: defaultBackend}, ingress, *ingress.Spec.DefaultBackend})
	}
	return claims
}

func (c claim) sameBackend(other claim) bool {
	return c.service() == other.service() && ptr.Equal(c.backend.Service, other.backend.Service)
}

func (p pathPattern) describe() string {
	if p.kind == defaultBackend {
		return "the default backend"
	}
	return "the path " + cmp.Or(p.path, "/")
}

func describeHost(host string) string {
	if host == AnyHost {
		return "requests for unnamed hosts"
	}
	return "host " + host
}

func (r *Routing) conflict(loser, winner *networkingv1.Ingress, what string) {
	notice := noticef(IngressRef(loser), ReasonConflict, "The older Ingress %s has %s, so it is ignored here", NameOfIngress(winner), what)
	if loser == winner {
		notice.Message = "This Ingress has " + what + " twice, and the first is used"
	}
	r.warnings = append(r.warnings, notice)
}

// useSecrets adds an Ingress's certificates for the host, unless an older one has given its own.
func (r *Routing) useSecrets(ingress *networkingv1.Ingress, host string) {
	for _, tls := range ingress.Spec.TLS {
		secures := host != AnyHost && (len(tls.Hosts) == 0 || slices.ContainsFunc(tls.Hosts, func(name string) bool { return covers(name, host) }))
		// A wildcard's virtual service also gets the requests for single names that have a certificate.
		partly := host == AnyHost || slices.ContainsFunc(tls.Hosts, func(name string) bool { return covers(host, name) })
		if tls.SecretName == "" || (!secures && !partly) {
			continue
		}
		use := SecretUse{Secret: types.NamespacedName{Namespace: ingress.Namespace, Name: tls.SecretName}, Ingress: ingress}
		if secures {
			use.host = host
		}
		first := slices.IndexFunc(r.Secrets, func(other SecretUse) bool { return other.host != "" })
		switch {
		case slices.ContainsFunc(r.Secrets, func(other SecretUse) bool { return other.Secret == use.Secret }):
		case secures && first >= 0 && r.Secrets[first].Ingress != ingress:
			r.conflict(ingress, r.Secrets[first].Ingress, "the certificate of "+describeHost(host))
		default:
			r.Secrets = append(r.Secrets, use)
		}
		r.secure = r.secure || secures
	}
}

// RouteParent takes served Ingresses: all that have a host on the parent, and all that have AnyHost.
func (c *Config) RouteParent(key event.Key, ingresses []*networkingv1.Ingress) *Routing {
	// Every parent serves unnamed hosts, but only their own parent exists for their sake.
	r := c.RouteHost(AnyHost, ingresses)
	if r.Key = key; c.ParentOf(AnyHost) != key {
		r.Needed, r.Secrets, r.warnings = false, nil, nil
	}
	byHost := map[string][]*networkingv1.Ingress{}
	for _, ingress := range ingresses {
		for _, host := range HostsOf(ingress) {
			if host != AnyHost && c.ParentOf(host) == key {
				byHost[host] = append(byHost[host], ingress)
			}
		}
	}
	var withDefault []*networkingv1.Ingress
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		child := c.RouteHost(host, byHost[host])
		r.Needed, r.Secrets = true, append(r.Secrets, child.Secrets...)
		withDefault = append(withDefault, slices.DeleteFunc(child.Ingresses, func(i *networkingv1.Ingress) bool { return i.Spec.DefaultBackend == nil })...)
	}
	slices.SortStableFunc(r.Secrets, func(a, b SecretUse) int { return byAge(a.Ingress, b.Ingress) })

	// A default backend takes what matches no rule, and that includes other hosts at the Ingress's address.
	if len(withDefault) > 0 && !slices.ContainsFunc(r.claims, func(c claim) bool { return c.kind == defaultBackend }) {
		oldest := slices.MinFunc(withDefault, byAge)
		r.claims = append(r.claims, claim{pathPattern{kind: defaultBackend}, oldest, *oldest.Spec.DefaultBackend})
		if !slices.Contains(r.Ingresses, oldest) {
			r.Ingresses = append(r.Ingresses, oldest)
		}
	}
	return r
}
