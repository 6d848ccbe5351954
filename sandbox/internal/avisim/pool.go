package avisim

import (
	"cmp"
	"net/http"
	"net/netip"
)

const maxServers = 5000

func checkPool(pool document) error {
	servers := pool.children("servers")
	if len(servers) > maxServers {
		return invalid("a pool may have %d servers, not %d", maxServers, len(servers))
	}
	seen := map[netip.AddrPort]bool{}
	for _, server := range servers {
		endpoint, err := serverEndpoint(pool, server)
		if err != nil {
			return err
		}
		if seen[endpoint] {
			return invalid("duplicate server %s", endpoint)
		}
		seen[endpoint] = true
	}
	return nil
}

func serverEndpoint(pool, server document) (netip.AddrPort, error) {
	address, err := parseAddress(server.child("ip"))
	if err != nil {
		return netip.AddrPort{}, err
	}
	port := cmp.Or(server.number("port"), pool.number("default_server_port"))
	if !isPort(port) {
		return netip.AddrPort{}, invalid("server %s has port %d", address, port)
	}
	return netip.AddrPortFrom(address, uint16(port)), nil
}

func checkPoolGroup(group document) error {
	seen := objectSet{}
	for _, member := range group.children("members") {
		pool := member.target("pool_ref")
		if pool == nil {
			return invalid("a member needs a pool_ref")
		}
		if seen.has(pool) {
			return invalid("duplicate member %s", pool)
		}
		seen.add(pool)
	}
	return nil
}

// checkPoolsStayPrivate refuses to let o refer to targets if some pool would
// then be reached from two virtual services.
func checkPoolsStayPrivate(o *object, targets objectSet) error {
	pools := objectSet{}
	collectPools(pools, o, targets)
	for pool := range pools {
		users := objectSet{}
		collectUsers(users, o, nil)
		collectUsers(users, pool, o)
		if len(users) > 1 {
			delete(users, o)
			return refuse(http.StatusBadRequest, "%s may serve only one virtual service, and is in use by %v", pool, users.oldestFirst())
		}
	}
	return nil
}

func feeds(upper, lower *object) bool {
	return kinds[lower.kind].layer > 0 && kinds[upper.kind].layer > kinds[lower.kind].layer
}

func collectPools(pools objectSet, from *object, targets objectSet) {
	for target := range targets {
		if !feeds(from, target) {
			continue
		}
		if target.kind == kindPool {
			pools.add(target)
		}
		collectPools(pools, target, target.refersTo)
	}
}

// collectUsers adds the virtual services that reach o other than through skip.
func collectUsers(users objectSet, o, skip *object) {
	if o.kind == kindVirtualService {
		users.add(o)
		return
	}
	for referrer := range o.referrers {
		if referrer != skip && feeds(referrer, o) {
			collectUsers(users, referrer, skip)
		}
	}
}
