package plan

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

var (
	someAddresses = []string{
		local4, first4, second4, local6, first6, second6,
		"::ffff:" + second4, "2001:DB8::2", "fe80::1", first6 + "%eth0", "0.0.0.0", "", "text",
	}
	somePrefixes = []flannel.Prefix{flannel.DefaultPrefix, "example.com/net-"}
	someTypes    = []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP}
)

// history is a Node to which random things happen.
type history struct {
	random *rand.Rand
	policy Policy
	node   *corev1.Node
	// written is the test's own record of what the annotator last set.
	written values
}

func pick[T any](h *history, options ...T) T { return options[h.random.IntN(len(options))] }

func (h *history) disturb() {
	node := h.node
	someKey := pick(h, somePrefixes...).OverwriteKey(pick(h, flannel.Families[:]...))
	switch h.random.IntN(10) {
	case 0, 1, 2:
		entry := corev1.NodeAddress{Type: pick(h, someTypes...), Address: pick(h, someAddresses...)}
		node.Status.Addresses = append(node.Status.Addresses, entry)
	case 3:
		node.Status.Addresses = slices.DeleteFunc(node.Status.Addresses, func(corev1.NodeAddress) bool { return pick(h, true, false) })
	case 4:
		node.Annotations[pick(h, someKey, someKey, "example.com/other", MarkKey)] = pick(h, someAddresses...)
	case 5:
		delete(node.Annotations, pick(h, someKey, MarkKey))
	case 6:
		startFlanneld(node)
	case 7:
		h.policy.Prefix, h.policy.AddressType = pick(h, somePrefixes...), pick(h, someTypes...)
	case 8:
		pick(h, node.Labels, node.Annotations)[OptOutKey] = pick(h, "true", "false", "false", "false")
	case 9:
		node.Labels[pick(h, "pool", "zone")] = pick(h, "edge", "edge", "edge", "core")
	}
}

// forEachStep checks a property at each step of many histories, all seeded.
func forEachStep(t *testing.T, property func(h *history, before *corev1.Node, change Change) bool) {
	t.Helper()
	for seed := range uint64(200) {
		h := &history{random: rand.New(rand.NewPCG(seed, 0)), policy: defaults, node: newNode(nil), written: values{}}
		h.node.Labels = values{"pool": "edge"}
		h.policy.Selector = labels.SelectorFromSet(maps.Clone(h.node.Labels))
		for step := range 50 {
			for range pick(h, 1, 2, 3) {
				h.disturb()
			}
			before := h.node.DeepCopy()
			change := converge(t, h.policy, h.node)
			if !property(h, before, change) {
				t.Fatalf("seed %d, step %d\n   policy %+v\n   labels %v\n   before %v\naddresses %v\n   change %+v",
					seed, step, h.policy, before.Labels, before.Annotations, before.Status.Addresses, change)
			}
			maps.Copy(h.written, change.Set)
			for _, key := range change.Remove {
				delete(h.written, key)
			}
		}
	}
}

func TestPlanIsIdempotent(t *testing.T) {
	forEachStep(t, func(h *history, _ *corev1.Node, _ Change) bool {
		again := converge(t, h.policy, h.node)
		return again.Empty() && len(again.Announce) == 0
	})
}

func TestPlanIgnoresTheOrderOfAddresses(t *testing.T) {
	forEachStep(t, func(h *history, before *corev1.Node, change Change) bool {
		addresses := before.Status.Addresses
		h.random.Shuffle(len(addresses), reflect.Swapper(addresses))
		return reflect.DeepEqual(converge(t, h.policy, before), change)
	})
}

func TestPlanRemovesOnlyWhatItWrote(t *testing.T) {
	forEachStep(t, func(h *history, before *corev1.Node, change Change) bool {
		return !slices.ContainsFunc(change.Remove, func(key string) bool {
			written, found := h.written[key]
			return key != MarkKey && (!found || written != before.Annotations[key])
		})
	})
}

func TestPlanSetsOnlyOverwritesAndTheMark(t *testing.T) {
	forEachStep(t, func(h *history, before *corev1.Node, change Change) bool {
		rest := maps.Clone(change.Set)
		delete(rest, MarkKey)
		for _, family := range flannel.Families {
			key := h.policy.Prefix.OverwriteKey(family)
			if family.Contains(parseAddress(rest[key])) && hasAddress(before, rest[key]) {
				delete(rest, key)
			}
		}
		return len(rest) == 0
	})
}

func TestAddedAddressNeverDisplacesTheChoice(t *testing.T) {
	forEachStep(t, func(h *history, _ *corev1.Node, _ Change) bool {
		for _, family := range flannel.Families {
			node := h.node.DeepCopy()
			if len(candidates(node, h.policy.AddressType, family)) == 0 {
				continue
			}
			lower := map[flannel.Family]string{flannel.IPv4: "1.0.0.1", flannel.IPv6: "2000::1"}[family]
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: h.policy.AddressType, Address: lower})
			if !converge(t, h.policy, node).Empty() {
				return false
			}
		}
		return true
	})
}

// A conditional write is safe only if this holds.
func TestPlanRestsOnlyOnItsInputs(t *testing.T) {
	forEachStep(t, func(h *history, before *corev1.Node, change Change) bool {
		if change.Empty() {
			return true
		}
		maps.DeleteFunc(before.Labels, func(key, _ string) bool { return !slices.Contains(change.Inputs.Labels, key) })
		maps.DeleteFunc(before.Annotations, func(key, _ string) bool { return !slices.Contains(change.Inputs.Annotations, key) })
		return reflect.DeepEqual(converge(t, h.policy, before), change)
	})
}
