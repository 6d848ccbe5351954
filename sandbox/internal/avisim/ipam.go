package avisim

import (
	"math"
	"net/netip"
)

// SetAddressLimit sets how many addresses of each family may be in use, fixed
// ones included. Negative, as at the start, leaves only the size of the network.
func (c *Controller) SetAddressLimit(n int) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if n < 0 {
		n = math.MaxInt
	}
	c.store.ipam.limit = n
}

// family holds the fields of a vip that differ between IPv4 and IPv6.
type family struct {
	bits                      int
	addressField, subnetField string
	// only is the auto_allocate_ip_type that asks for this family alone.
	only string
}

var families = []family{
	{32, "ip_address", "subnet", "V4_ONLY"},
	{128, "ip6_address", "subnet6", "V6_ONLY"},
}

// ipam knows which vsvip holds each address.
type ipam struct {
	limit   int
	holders map[netip.Addr]*object
	inUse   map[int]int // By the family's bits.
	// latest lets a search resume, so that a freed address is reused last and a
	// vsvip that was needlessly recreated shows.
	latest map[netip.Prefix]netip.Addr
}

func newIPAM() ipam {
	return ipam{
		limit:   math.MaxInt,
		holders: map[netip.Addr]*object{},
		inUse:   map[int]int{},
		latest:  map[netip.Prefix]netip.Addr{},
	}
}

func (p *ipam) hold(vsvip *object) {
	for _, address := range addressesOf(vsvip.doc) {
		p.holders[address] = vsvip
		p.inUse[address.BitLen()]++
	}
}

func (p *ipam) release(vsvip *object) {
	for _, address := range addressesOf(vsvip.doc) {
		delete(p.holders, address)
		p.inUse[address.BitLen()]--
	}
}

// nextFree finds an address that is neither held nor promised.
func (p *ipam) nextFree(subnet netip.Prefix, promised map[netip.Addr]bool) (netip.Addr, bool) {
	start, ok := p.latest[subnet]
	if !ok {
		start = subnet.Addr()
	}
	for address := start; ; {
		if address = address.Next(); !subnet.Contains(address) {
			address = subnet.Addr()
		}
		if isHost(subnet, address) && p.holders[address] == nil && !promised[address] {
			p.latest[subnet] = address
			return address, true
		}
		if address == start {
			return netip.Addr{}, false
		}
	}
}

// isHost leaves out the first and last addresses of a subnet.
func isHost(subnet netip.Prefix, address netip.Addr) bool {
	return subnet.Contains(address.Prev()) && subnet.Contains(address.Next())
}

func addressesOf(vsvip document) []netip.Addr {
	var addresses []netip.Addr
	for _, vip := range vsvip.children("vip") {
		for _, f := range families {
			if address, ok := f.addressOf(vip); ok {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func (f family) addressOf(vip document) (netip.Addr, bool) {
	address, err := netip.ParseAddr(vip.child(f.addressField).text("addr"))
	return address, err == nil
}
