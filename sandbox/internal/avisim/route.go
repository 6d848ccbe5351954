package avisim

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Query is a connection to a VIP and, if that serves HTTP, a request on it.
type Query struct {
	Address string
	Port    int
	// Protocol is TCP, UDP or SCTP. Unset, it is TCP.
	Protocol string
	// Host is both the Host header and the TLS server name. Path may end in a
	// query; unset, it is /.
	Host, Path string
	// Client is the address that connects.
	Client string
}

// Answer says what becomes of a Query.
type Answer struct {
	// VirtualService is the child, if one was chosen.
	VirtualService string `json:"virtual_service"`
	// Pool joins names with commas if a pool group shares traffic among several.
	Pool string `json:"pool,omitempty"`
	// Servers take new connections and Disabled do not. Both are sorted ip:port.
	Servers  []string `json:"servers,omitempty"`
	Disabled []string `json:"disabled,omitempty"`
	// Status is that of a local reply or a redirect, or 503 if no server would
	// take an HTTP request. Otherwise it is 0.
	Status   int    `json:"status,omitempty"`
	Location string `json:"location,omitempty"`
	// Certificate is the PEM served on a port with enable_ssl.
	Certificate        string `json:"certificate,omitempty"`
	NetworkProfile     string `json:"network_profile"`
	ApplicationProfile string `json:"application_profile"`
}

// Route interprets the stored objects as a service engine would. It fails if
// nothing listens there, or if the outcome depends on a match or action that the
// simulator does not interpret.
func (c *Controller) Route(q Query) (Answer, error) {
	q.Protocol = strings.ToUpper(cmp.Or(q.Protocol, "TCP"))
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	vs, l, err := c.store.accept(q)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{VirtualService: vs.name, NetworkProfile: l.network.name, ApplicationProfile: l.application.name}
	if isHTTP(l.application) {
		err = c.store.routeHTTP(&answer, vs, l, q)
	} else {
		err = routeL4(&answer, vs, l, q)
	}
	if err != nil {
		return Answer{}, err
	}
	return answer, nil
}

// accept finds who takes the connection.
func (s *store) accept(q Query) (*object, listener, error) {
	address, _ := netip.ParseAddr(q.Address)
	vsvip := s.ipam.holders[address]
	if vsvip == nil || !isAddressEnabled(vsvip.doc, address) {
		return nil, listener{}, refuse(http.StatusNotFound, "no enabled VIP has the address %q", q.Address)
	}
	for vs := range vsvip.referrers {
		for _, l := range listenersOf(vs.doc) {
			if q.Port < l.first || q.Port > l.last || l.protocol() != q.Protocol {
				continue
			}
			if !takesTraffic(vs) {
				return nil, listener{}, refuse(http.StatusNotFound, "%s is disabled", vs)
			}
			return vs, l, nil
		}
	}
	return nil, listener{}, refuse(http.StatusNotFound, "nothing listens on %s port %d of %s", q.Protocol, q.Port, address)
}

func isAddressEnabled(vsvip document, address netip.Addr) bool {
	for _, vip := range vsvip.children("vip") {
		for _, f := range families {
			if held, _ := f.addressOf(vip); held == address {
				return vip.flag("enabled")
			}
		}
	}
	return false
}

func takesTraffic(vs *object) bool { return vs.doc.flag("enabled") && vs.doc.flag("traffic_enabled") }

func routeL4(answer *Answer, vs *object, l listener, q Query) error {
	for _, policy := range vs.doc.inIndexOrder("l4_policies") {
		for _, rule := range policy.target("l4_policy_set_ref").doc.child("l4_connection_policy").inIndexOrder("rules") {
			if !rule.flag("enable") {
				continue
			}
			matched, err := matchesConnection(rule.child("match"), q)
			if err != nil {
				return err
			}
			if matched {
				answer.sendTo(l4Selection(rule))
				return nil
			}
		}
	}
	answer.sendTo(defaultDestination(vs.doc, l, q.Port))
	return nil
}

// defaultDestination returns the pool or group for what no policy takes, or nil.
func defaultDestination(vs document, l listener, port int) *object {
	for _, selector := range vs.children("service_pool_select") {
		first := selector.number("service_port")
		last := max(first, selector.number("service_port_range_end"))
		transport := cmp.Or(selector.text("service_protocol"), l.transport())
		if first <= port && port <= last && transport == l.transport() {
			return cmp.Or(selector.target("service_pool_ref"), selector.target("service_pool_group_ref"))
		}
	}
	return cmp.Or(vs.target("pool_ref"), vs.target("pool_group_ref"))
}

func (a *Answer) sendTo(destination *object) {
	if destination == nil {
		return
	}
	pools := []*object{destination}
	if destination.kind == kindPoolGroup {
		pools = activeMembers(destination.doc)
	}
	var names []string
	for _, pool := range pools {
		enabled, disabled := serversOf(pool.doc)
		names = append(names, pool.name)
		a.Servers, a.Disabled = append(a.Servers, enabled...), append(a.Disabled, disabled...)
	}
	slices.Sort(names)
	slices.Sort(a.Servers)
	slices.Sort(a.Disabled)
	a.Pool = strings.Join(names, ",")
}

// activeMembers returns the pools of the highest priority, passing over those
// with no enabled server unless all are so.
func activeMembers(group document) []*object {
	up, down := map[int][]*object{}, map[int][]*object{}
	for _, member := range group.children("members") {
		if member.number("ratio") == 0 {
			continue
		}
		pool := member.target("pool_ref")
		priority, _ := strconv.Atoi(member.text("priority_label"))
		if enabled, _ := serversOf(pool.doc); len(enabled) > 0 {
			up[priority] = append(up[priority], pool)
		} else {
			down[priority] = append(down[priority], pool)
		}
	}
	for _, byPriority := range []map[int][]*object{up, down} {
		if len(byPriority) > 0 {
			return byPriority[slices.Max(slices.Collect(maps.Keys(byPriority)))]
		}
	}
	return nil
}

func serversOf(pool document) (enabled, disabled []string) {
	for _, server := range pool.children("servers") {
		endpoint, _ := serverEndpoint(pool, server) // It was checked when stored.
		if pool.flag("enabled") && server.flag("enabled") {
			enabled = append(enabled, endpoint.String())
		} else {
			disabled = append(disabled, endpoint.String())
		}
	}
	return enabled, disabled
}
