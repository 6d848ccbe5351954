package plan

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// Standing is how a Node that needs no change stands, for people.
type Standing struct {
	// Ignored says why nothing is done for it.
	Ignored string
	// Served says what flannel is told, and Lacking what keeps that from being so.
	Served, Lacking []string
}

// StandingOf describes a Node of the given cluster.
func (p Policy) StandingOf(node *corev1.Node, cluster string) (s Standing) {
	switch {
	case !p.Selector.Matches(labels.Set(node.Labels)):
		return Standing{Ignored: "it does not match the selector " + p.Selector.String()}
	case !p.manages(node):
		return Standing{Ignored: "it has " + OptOutKey}
	}
	for _, family := range flannel.Families {
		key := p.Prefix.OverwriteKey(family)
		switch addresses, value := candidates(node, p.AddressType, family), node.Annotations[key]; {
		case len(addresses) == 0:
		case slices.ContainsFunc(addresses, func(address netip.Addr) bool { return sameAddress(address.String(), value) }):
			s.Served = append(s.Served, key+" is "+value)
		default:
			s.Lacking = append(s.Lacking, fmt.Sprintf("%s is withheld, since flannel's backend is host-gw: see --annotate-host-gw", addresses[0]))
		}
	}
	if restart := p.PendingRestart(node, cluster); len(restart) > 0 {
		s.Lacking = append(s.Lacking, restart.String())
	}
	if len(s.Served)+len(s.Lacking) == 0 {
		s.Ignored = "it has no " + string(p.AddressType)
	}
	return s
}
