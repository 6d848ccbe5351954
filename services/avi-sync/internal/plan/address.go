package plan

import (
	"slices"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// settleAddresses keeps an existing VIP that has what the wanted one asks for,
// whatever its name, since users depend on the address. It also returns the
// objects that must go before the wanted ones can be made.
func settleAddresses(want []avi.Object, have []*avi.Stored) (_ []avi.Object, inTheWay []*avi.Stored) {
	i := slices.IndexFunc(want, func(object avi.Object) bool { return object.Kind() == avi.KindVIP })
	if i < 0 {
		return want, nil
	}
	asked := want[i].(*avi.VIP)
	var kept *avi.VIP
	for _, object := range have {
		if vip, ok := object.Object.(*avi.VIP); ok && satisfies(vip, asked) && (kept == nil || len(usersOf(vip, have)) > 0) {
			kept = vip
		}
	}
	if kept == nil {
		for _, object := range have {
			if vip, ok := object.Object.(*avi.VIP); ok && (avi.IDOf(vip) == avi.IDOf(asked) || holdsFixedAddress(vip, asked)) {
				inTheWay = append(append(inTheWay, object), usersOf(vip, have)...)
			}
		}
		return want, inTheWay
	}

	want = slices.Clone(want)
	vip := *asked
	vip.Name, vip.Allocations = kept.Name, slices.Clone(kept.Allocations)
	vip.Allocations[0].Enabled = true
	want[i] = &vip
	for j, object := range want {
		if vs, ok := object.(*avi.VirtualService); ok {
			repointed := *vs
			repointed.VIP.Name = kept.Name
			want[j] = &repointed
			inTheWay = slices.DeleteFunc(usersOf(kept, have), func(user *avi.Stored) bool { return avi.IDOf(user) == avi.IDOf(vs) })
		}
	}
	return want, inTheWay
}

func satisfies(vip, asked *avi.VIP) bool {
	if vip.Tenant != asked.Tenant || vip.EastWest != asked.EastWest || len(vip.Allocations) == 0 {
		return false
	}
	has, request := vip.Allocations[0], asked.Allocations[0]
	fits := func(address, fixed avi.Address, needed bool) bool {
		return address.IP().IsValid() == needed && (!fixed.IP().IsValid() || fixed.IP() == address.IP())
	}
	return fits(has.V4, request.V4, request.Families != avi.OnlyV6) && fits(has.V6, request.V6, request.Families != avi.OnlyV4)
}

func holdsFixedAddress(vip, asked *avi.VIP) bool {
	request := asked.Allocations[0]
	return slices.ContainsFunc(vip.Allocations, func(has avi.Allocation) bool {
		return (request.V4.IP().IsValid() && request.V4.IP() == has.V4.IP()) || (request.V6.IP().IsValid() && request.V6.IP() == has.V6.IP())
	})
}

func usersOf(vip *avi.VIP, have []*avi.Stored) (users []*avi.Stored) {
	for _, object := range have {
		if vs, ok := object.Object.(*avi.VirtualService); ok && vs.VIP.Name == vip.Name && vs.Tenant == vip.Tenant {
			users = append(users, object)
		}
	}
	return users
}
