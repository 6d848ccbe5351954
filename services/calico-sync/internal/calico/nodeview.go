package calico

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// NodeView returns the Calico Node that a Kubernetes Node stands for in the
// Kubernetes datastore, where calico-node keeps its part in annotations.
func NodeView(node *corev1.Node) *Resource {
	annotation := func(name string) string { return node.Annotations["projectcalico.org/"+name] }
	view := &Resource{}
	// Calico, too, passes over an annotation that does not parse.
	_ = json.Unmarshal([]byte(annotation("labels")), &view.Metadata.Labels)
	_ = json.Unmarshal([]byte(annotation("Interfaces")), &view.Spec.Interfaces)
	if view.Metadata.Labels == nil {
		view.Metadata.Labels = map[string]string{}
	}
	maps.Copy(view.Metadata.Labels, node.Labels)

	s := &view.Spec
	s.BGP.IPv4Address, s.BGP.IPv6Address, s.BGP.IPv4IPIPTunnelAddr = annotation("IPv4Address"), annotation("IPv6Address"), annotation("IPv4IPIPTunnelAddr")
	s.IPv4VXLANTunnelAddr, s.IPv6VXLANTunnelAddr = annotation("IPv4VXLANTunnelAddr"), annotation("IPv6VXLANTunnelAddr")
	s.Wireguard.InterfaceIPv4Address, s.Wireguard.InterfaceIPv6Address = annotation("IPv4WireguardInterfaceAddr"), annotation("IPv6WireguardInterfaceAddr")
	for _, address := range node.Status.Addresses {
		s.Addresses = append(s.Addresses, Address{Address: address.Address, Type: string(address.Type)})
	}
	return view
}
