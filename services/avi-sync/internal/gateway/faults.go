package gateway

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "sigs.k8s.io/gateway-api/apis/v1"
)

// FaultsOf returns what a Gateway's status says is wrong.
func FaultsOf(gateway *v1.Gateway) []string {
	faults := faultsIn("", gateway.Status.Conditions)
	for _, l := range gateway.Status.Listeners {
		faults = append(faults, faultsIn("listener "+string(l.Name)+": ", l.Conditions)...)
	}
	return faults
}

// FaultsOfSet is the same for a ListenerSet.
func FaultsOfSet(set *v1.ListenerSet) []string {
	faults := faultsIn("", set.Status.Conditions)
	for _, l := range set.Status.Listeners {
		faults = append(faults, faultsIn("listener "+string(l.Name)+": ", l.Conditions)...)
	}
	return faults
}

// faultsIn goes by the messages, which only a [Fault] has.
func faultsIn(prefix string, list []metav1.Condition) (faults []string) {
	for _, condition := range list {
		if condition.Message != "" {
			faults = append(faults, prefix+condition.Message)
		}
	}
	return faults
}

// Review returns the parents that have taken the route, and what is wrong. Both are empty if no parent is ours.
func (v Verdict) Review() (attached, faults []string) {
	for _, parent := range v.parents {
		if cmp.Or(parent.detached, v.refused) == nil {
			attached = append(attached, string(parent.Name))
		}
		for _, fault := range []*Fault{parent.detached, v.refused, v.unresolved, v.partly} {
			if fault != nil {
				faults = append(faults, fault.message)
			}
		}
	}
	return attached, faults
}
