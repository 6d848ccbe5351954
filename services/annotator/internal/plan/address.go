package plan

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// parseAddress returns the zero Addr for text that names no address to another
// host. An IPv4-mapped address is IPv4.
func parseAddress(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return netip.Addr{}
	}
	return address.Unmap()
}

// sameAddress compares two values regardless of how an address is spelt.
func sameAddress(a, b string) bool {
	address := parseAddress(a)
	return a == b || (address.IsValid() && address == parseAddress(b))
}

// candidates returns the Node's addresses of one type and family that a peer
// could send to. Private addresses count.
func candidates(node *corev1.Node, addressType corev1.NodeAddressType, family flannel.Family) []netip.Addr {
	var found []netip.Addr
	for _, entry := range node.Status.Addresses {
		address := parseAddress(entry.Address)
		if entry.Type == addressType && family.Contains(address) && address.IsGlobalUnicast() {
			found = append(found, address)
		}
	}
	return found
}

// choose returns the first incumbent that is a candidate, because every change
// costs a restart of flanneld, and otherwise the lowest candidate. With no
// candidates it returns "".
func choose(candidates []netip.Addr, incumbents ...string) string {
	if len(candidates) == 0 {
		return ""
	}
	for _, incumbent := range incumbents {
		if address := parseAddress(incumbent); slices.Contains(candidates, address) {
			return address.String()
		}
	}
	return slices.MinFunc(candidates, netip.Addr.Compare).String()
}

// hasAddress reports whether the Node lists the address under any type.
func hasAddress(node *corev1.Node, address string) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(entry corev1.NodeAddress) bool {
		return sameAddress(entry.Address, address)
	})
}
