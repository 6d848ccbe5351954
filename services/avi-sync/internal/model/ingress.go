package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnyHost stands for the hosts that no rule names.
const AnyHost = ""

const (
	annotationClass = "kubernetes.io/ingress.class"
	// legacyClass is what that annotation says for AKO.
	legacyClass = "avi"
)

// ServesIngress reports whether an Ingress is of one of our classes.
func (c *Config) ServesIngress(ingress *networkingv1.Ingress, classes []*networkingv1.IngressClass) bool {
	if c.Excludes(ingress.Namespace) {
		return false
	}
	name := classOf(ingress)
	var ours, ourDefault bool
	for _, class := range classes {
		if class.Name == name {
			return class.Spec.Controller == c.Class
		}
		if class.Spec.Controller == c.Class {
			ours, ourDefault = true, ourDefault || class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
		}
	}
	byAnnotation := ours && c.Class == DefaultClass && ingress.Spec.IngressClassName == nil && name == legacyClass
	return byAnnotation || (name == "" && ourDefault)
}

func classOf(ingress *networkingv1.Ingress) string {
	if ingress.Spec.IngressClassName != nil {
		return *ingress.Spec.IngressClassName
	}
	return strings.TrimSpace(ingress.Annotations[annotationClass])
}

// WhyNotIngress explains an Ingress that is not served.
func (c *Config) WhyNotIngress(ingress *networkingv1.Ingress) string {
	switch class := classOf(ingress); {
	case c.Excludes(ingress.Namespace):
		return whyExcluded
	case class == "":
		return "it names no class, and no default IngressClass has the controller " + c.Class
	default:
		return "its class is " + class + ", which is no IngressClass with the controller " + c.Class
	}
}

// WhyNotGateway explains a Gateway that is not served.
func (c *Config) WhyNotGateway(namespace, class string) string {
	if c.Excludes(namespace) {
		return whyExcluded
	}
	return "its class is " + class + ", which is no GatewayClass with the controller " + c.Class
}

// HostsOf returns an Ingress's hosts in order, each once.
func HostsOf(ingress *networkingv1.Ingress) (hosts []string) {
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	if len(hosts) == 0 {
		return []string{AnyHost}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// HostsUsing returns the hosts that send traffic to a Service. AnyHost is among
// them if it is the default backend.
func HostsUsing(ingress *networkingv1.Ingress, service string) (hosts []string) {
	uses := func(backend *networkingv1.IngressBackend) bool {
		return backend != nil && backend.Service != nil && backend.Service.Name == service
	}
	if uses(ingress.Spec.DefaultBackend) {
		return append(HostsOf(ingress), AnyHost)
	}
	for _, rule := range ingress.Spec.Rules {
		if slices.ContainsFunc(pathsOf(rule), func(path networkingv1.HTTPIngressPath) bool { return uses(&path.Backend) }) {
			hosts = append(hosts, rule.Host)
		}
	}
	return hosts
}

// BackendsOf returns all of an Ingress's backends.
func BackendsOf(ingress *networkingv1.Ingress) (backends []networkingv1.IngressBackend) {
	if ingress.Spec.DefaultBackend != nil {
		backends = append(backends, *ingress.Spec.DefaultBackend)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range pathsOf(rule) {
			backends = append(backends, path.Backend)
		}
	}
	return backends
}

// Validate says what of an Ingress can never be served. The rest of it is.
func Validate(ingress *networkingv1.Ingress) error {
	var problems []error
	for _, backend := range BackendsOf(ingress) {
		if backend.Resource != nil {
			problems = append(problems, fmt.Errorf("the backend %s %s is not a Service, and Avi cannot serve it", backend.Resource.Kind, backend.Resource.Name))
		}
	}
	return errors.Join(problems...)
}

func pathsOf(rule networkingv1.IngressRule) []networkingv1.HTTPIngressPath {
	if rule.HTTP == nil {
		return nil
	}
	return rule.HTTP.Paths
}

// NameOfIngress returns its namespace and name.
func NameOfIngress(ingress *networkingv1.Ingress) types.NamespacedName {
	return types.NamespacedName{Namespace: ingress.Namespace, Name: ingress.Name}
}

// byAge breaks a tie by name, since creation times are in whole seconds.
func byAge(a, b *networkingv1.Ingress) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// WildcardOf returns the wildcard that covers a host, which for a wildcard is itself.
func WildcardOf(host string) string {
	_, rest, _ := strings.Cut(host, ".")
	return "*." + rest
}

func isWildcard(host string) bool { return strings.HasPrefix(host, "*") }

// covers reports whether a host, or a wildcard for one label, stands for another host.
func covers(pattern, host string) bool { return pattern == host || pattern == WildcardOf(host) }
