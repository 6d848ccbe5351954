package avisim

import "net/netip"

// parseAddress reads {addr, type}.
func parseAddress(doc document) (netip.Addr, error) {
	address, err := netip.ParseAddr(doc.text("addr"))
	if err != nil || address.Zone() != "" || doc.text("type") != addressType(address) {
		return address, invalid("%q is not an address of type %q", doc.text("addr"), doc.text("type"))
	}
	return address, nil
}

// parsePrefix reads {ip_addr, mask}.
func parsePrefix(doc document) (netip.Prefix, error) {
	address, err := parseAddress(doc.child("ip_addr"))
	if err != nil {
		return netip.Prefix{}, err
	}
	prefix, err := address.Prefix(doc.number("mask"))
	if err != nil || !doc.has("mask") {
		return prefix, invalid("prefix %s needs a valid mask", address)
	}
	return prefix, nil
}

func addressType(address netip.Addr) string {
	if address.Is4() {
		return "V4"
	}
	return "V6"
}

func isPort(n int) bool { return n >= 1 && n <= 65535 }
