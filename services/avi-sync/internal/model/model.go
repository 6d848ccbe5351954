// Package model says which Avi objects should exist for the objects of a
// cluster. It does no I/O.
//
// Each Avi object belongs to one key, and so has one writer at a time:
//
//	a Service     VIP, pools, L4 policy, virtual service
//	a shared VIP  the same, for several Services
//	a host        on each parent that serves it: pools, HTTP policies, child virtual service
//	a parent      VIP, certificates, parent virtual service, and what serves unknown hosts
//	a Gateway     all of those
//
// Who holds a host, and where it is, stands in the markers of its own objects: see [Record].
package model

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// DefaultClass is AKO's.
const DefaultClass = "ako.vmware.com/avi-lb"

// Config is all that the result depends on, apart from the cluster's objects.
type Config struct {
	avi.Site
	Cluster
	avi.System

	// Class is both a Service's loadBalancerClass and an IngressClass's controller.
	Class              string
	ClasslessServices  bool
	ExcludedNamespaces []string
	TenantPerNamespace bool

	// Shards, unless it is 0, is the number of parents that all namespaces share.
	Shards int
	// Groups names, by namespace, the parent of those that trust each other.
	Groups     map[string]string
	HostPolicy HostPolicy
	Redirect   bool
	// DefaultCertificate names one on the controller. Unset, clients are shown the controller's own.
	DefaultCertificate string

	// Domain, if it is set, is the one under which names are registered.
	Domain string
	// ServiceNaming is what parts a Service's name from its namespace's in a DNS name, or "" for no such names.
	ServiceNaming string
	Advertise     bool
	PeerLabels    []string

	CNI          CNI
	NodePort     bool
	NodeSelector labels.Selector
	// ServerFamily, if it is set, is the only one that service engines can reach.
	ServerFamily   corev1.IPFamily
	VIPNetwork     avi.IPAMNetwork
	ServerNetworks []avi.PlacementNetwork
}

// Wanted is all that one key should have in Avi.
type Wanted struct {
	Objects  []avi.Object
	Warnings []Notice
	// Targets are what the pools lead to.
	Targets []Target
	// Invalid, if it is set, says why only the pools among the objects are right.
	Invalid error
}

// Notice becomes an Event.
type Notice struct {
	About           corev1.ObjectReference
	Reason, Message string
}

// The reasons of warnings.
const (
	ReasonConflict    = "Conflict"
	ReasonBackend     = "BackendUnusable"
	ReasonCertificate = "CertificateUnusable"
	ReasonPodNetwork  = "PodNetworkUnusable"
	ReasonIgnored     = "SettingIgnored"
	ReasonLimit       = "LimitReached"
)

func noticef(about corev1.ObjectReference, reason, format string, args ...any) Notice {
	return Notice{about, reason, fmt.Sprintf(format, args...)}
}

// ServiceRef returns the subject of a Service's Events.
func ServiceRef(s *corev1.Service) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: s.UID}
}

// IngressRef returns the subject of an Ingress's Events.
func IngressRef(i *networkingv1.Ingress) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: i.Namespace, Name: i.Name, UID: i.UID}
}

func familyOf(ip netip.Addr) corev1.IPFamily {
	if ip.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

const whyExcluded = "its namespace is excluded"

// Excludes reports whether nothing is served in the namespace.
func (c *Config) Excludes(namespace string) bool {
	return slices.Contains(c.ExcludedNamespaces, namespace)
}

// fits takes a limit of 0 for none.
func fits(count, limit int) bool { return limit == 0 || count <= limit }
