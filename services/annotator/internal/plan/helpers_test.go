package plan

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

const (
	cluster = "cluster-1"

	overwrite4 = "flannel.alpha.coreos.com/public-ip-overwrite"
	overwrite6 = "flannel.alpha.coreos.com/public-ipv6-overwrite"
	public4    = "flannel.alpha.coreos.com/public-ip"
	public6    = "flannel.alpha.coreos.com/public-ipv6"
	backend    = "flannel.alpha.coreos.com/backend-type"

	local4, first4, second4 = "10.0.0.1", "203.0.113.1", "203.0.113.2"
	local6, first6, second6 = "fd00::1", "2001:db8::1", "2001:db8::2"
)

type values = map[string]string

var defaults = Policy{AddressType: corev1.NodeExternalIP, Prefix: flannel.DefaultPrefix, Selector: labels.Everything(), PeerBackend: "vxlan"}

func newNode(annotations values, external ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: "uid-1", Annotations: values{}}}
	maps.Copy(node.Annotations, annotations)
	setExternal(node, external...)
	return node
}

func setExternal(node *corev1.Node, external ...string) {
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: local4}}
	for _, address := range external {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
	}
}

// converge plans a change and makes it.
func converge(t *testing.T, policy Policy, node *corev1.Node) Change {
	t.Helper()
	change, err := policy.Plan(node, cluster)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(node.Annotations, change.Set)
	for _, key := range change.Remove {
		delete(node.Annotations, key)
	}
	return change
}

// startFlanneld publishes what a flanneld with the vxlan backend would.
func startFlanneld(node *corev1.Node) {
	annotations := node.Annotations
	annotations[backend], annotations[public4], annotations[public6] = "vxlan", local4, local6
	for overwrite, public := range (values{overwrite4: public4, overwrite6: public6}) {
		if value := annotations[overwrite]; value != "" {
			annotations[public] = value
		}
	}
}

func markText(wrote values) string {
	annotations := values{}
	if err := (mark{Version: markVersion, Cluster: cluster, Wrote: wrote}).writeTo(annotations); err != nil {
		panic(err)
	}
	return annotations[MarkKey]
}

// ours returns annotations that the annotator wrote.
func ours(wrote values) values { return with(wrote, values{MarkKey: markText(wrote)}) }

func with(base, more values) values {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func wantAnnotations(t *testing.T, node *corev1.Node, want values) {
	t.Helper()
	if !maps.Equal(node.Annotations, want) {
		t.Errorf("annotations:\n got %v\nwant %v", node.Annotations, want)
	}
}
