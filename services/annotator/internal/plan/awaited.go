package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// uninitialized is on a Node until its cloud has given it its addresses.
const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// Awaited says what a flanneld that started on the Node now would miss, or returns "".
func (p Policy) Awaited(node *corev1.Node) string {
	if !p.manages(node) {
		return ""
	}
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitialized }) {
		return "the cloud provider's addresses"
	}
	for _, family := range flannel.Families {
		key := p.Prefix.OverwriteKey(family)
		address := choose(candidates(node, p.AddressType, family), node.Annotations[key], p.Prefix.Advertised(node.Annotations, family))
		if address != "" && !sameAddress(address, node.Annotations[key]) && !p.wouldCutOff(node, family, address, mark{}) {
			return "the annotation " + key
		}
	}
	return ""
}
