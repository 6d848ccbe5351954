// Package plan decides what a Node's annotations should be. It does no I/O.
package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// OptOutKey, as a label or an annotation, keeps the annotator off a Node.
const OptOutKey = "switchyard.dev/skip-annotator"

// Policy holds the operator's choices.
type Policy struct {
	AddressType corev1.NodeAddressType
	Prefix      flannel.Prefix
	Selector    labels.Selector
	// OnHostGW says that external addresses are on the Nodes' own link.
	OnHostGW bool
	// PeerBackend is the backend of other Nodes, which stands in for that of one whose flanneld has yet to start.
	PeerBackend string
}

// NeedsPeerBackend reports whether a plan for the Node depends on PeerBackend.
func (p Policy) NeedsPeerBackend(node *corev1.Node) bool {
	return node.Annotations[p.Prefix.BackendKey()] == "" && p.mindsHostGW()
}

func (p Policy) mindsHostGW() bool { return p.AddressType == corev1.NodeExternalIP && !p.OnHostGW }

func (p Policy) backendOf(node *corev1.Node) string {
	return cmp.Or(node.Annotations[p.Prefix.BackendKey()], p.PeerBackend)
}

// wouldCutOff reports whether peers would have no route to a Node that advertised the address. One that
// it advertises already is taken to work, unless it does so only because we wrote it blindly.
func (p Policy) wouldCutOff(node *corev1.Node, family flannel.Family, address string, old mark) bool {
	return p.backendOf(node) == flannel.HostGW && p.mindsHostGW() && (old.Blind || !sameAddress(p.Prefix.Advertised(node.Annotations, family), address))
}

// isBlind reports whether the next mark has values that nobody knows to suit the backend.
func (p Policy) isBlind(node *corev1.Node, old, next mark) bool {
	if !p.mindsHostGW() || len(next.Wrote)+len(next.Retired) == 0 {
		return false
	}
	backend := p.backendOf(node)
	return (backend == "" && !maps.Equal(next.Wrote, old.Wrote)) || (old.Blind && (backend == "" || backend == flannel.HostGW))
}

func (p Policy) manages(node *corev1.Node) bool {
	return p.Selector.Matches(labels.Set(node.Labels)) && !optsOut(node.Labels) && !optsOut(node.Annotations)
}

// optsOut takes anything but "false" for a yes: a misspelling should not cost
// the value that it was meant to protect.
func optsOut(metadata map[string]string) bool {
	value, found := metadata[OptOutKey]
	return found && !strings.EqualFold(value, "false")
}

// Inputs names the labels and annotations that a plan rests on, whether or not
// the Node has them. It also rests on the Node's UID and addresses.
type Inputs struct {
	Labels      []string
	Annotations []string
}

func (p Policy) inputs(m mark) Inputs {
	labelKeys := []string{OptOutKey}
	requirements, _ := p.Selector.Requirements()
	for _, requirement := range requirements {
		labelKeys = append(labelKeys, requirement.Key())
	}
	annotationKeys := []string{OptOutKey, MarkKey, p.Prefix.BackendKey()}
	for _, family := range flannel.Families {
		annotationKeys = append(annotationKeys, p.Prefix.OverwriteKey(family), p.Prefix.PublicKey(family))
	}
	for key := range m.Wrote {
		annotationKeys = append(annotationKeys, key)
	}
	return Inputs{Labels: distinct(labelKeys), Annotations: distinct(annotationKeys)}
}

func distinct(keys []string) []string {
	slices.Sort(keys)
	return slices.Compact(keys)
}
