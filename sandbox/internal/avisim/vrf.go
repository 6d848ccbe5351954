package avisim

func checkVRF(vrf document) error {
	seen := map[string]bool{}
	for _, route := range vrf.children("static_routes") {
		prefix, err := parsePrefix(route.child("prefix"))
		if err != nil {
			return err
		}
		nextHop, err := parseAddress(route.child("next_hop"))
		if err != nil {
			return err
		}
		id := route.text("route_id")
		switch {
		case id == "":
			return invalid("the route to %s needs a route_id", prefix)
		case seen[id]:
			return invalid("duplicate route_id %q", id)
		case prefix.Addr().Is4() != nextHop.Is4():
			return invalid("route %q: %s and next hop %s are of different families", id, prefix, nextHop)
		case len(route.list("labels")) > 1:
			return invalid("route %q may have only one label", id)
		}
		seen[id] = true
	}
	return nil
}
