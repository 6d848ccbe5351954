package guest

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

const (
	heartbeatInterval = 10 * time.Second
	leaseSeconds      = 40
)

// Address returns the nth host address of 198.18.0.0/15, which is reserved for
// benchmarks. It wraps around.
func Address(n uint32) netip.Addr {
	const hosts = 1<<17 - 2
	host := n%hosts + 1
	return netip.AddrFrom4([4]byte{198, 18 + byte(host>>16), byte(host >> 8), byte(host)})
}

func addressFor(nodeName string) netip.Addr { return Address(crc32.ChecksumIEEE([]byte(nodeName))) }

// register creates the Node or, if it exists, reports it ready. Nothing else
// writes the status, so a test's change to it lasts until a reboot.
func (g *guest) register(ctx context.Context, api *client) error {
	nodes := api.core.Nodes()
	_, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   g.join.nodeName,
			Labels: labels.Merge(labels.Set{corev1.LabelHostname: g.join.nodeName}, g.join.labels),
		},
		Spec:   corev1.NodeSpec{ProviderID: g.join.providerID, Taints: g.join.taints},
		Status: g.nodeStatus(),
	}, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) {
		return fatalError{err}
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	node, err := nodes.Get(ctx, g.join.nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	node.Status = g.nodeStatus()
	_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func (g *guest) nodeStatus() corev1.NodeStatus {
	now := metav1.Now()
	return corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
			LastHeartbeatTime: now, LastTransitionTime: now,
		}},
		Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: g.address.String()},
			{Type: corev1.NodeHostName, Address: g.join.nodeName},
		},
		NodeInfo: corev1.NodeSystemInfo{KubeletVersion: g.kubeletVersion},
	}
}

func (g *guest) heartbeat(ctx context.Context, api *client) {
	for {
		if g.retry(ctx, "renew the Lease", func() error { return g.renewLease(ctx, api) }) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatInterval):
		}
	}
}

func (g *guest) renewLease(ctx context.Context, api *client) error {
	name, now := g.join.nodeName, metav1.NowMicro()
	leases := api.coordination.Leases(corev1.NamespaceNodeLease)
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	if _, err := leases.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	node, err := api.core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // With no Node to own it, a Lease would never be collected.
	}
	if err != nil {
		return err
	}
	_, err = leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: &now},
	}, metav1.CreateOptions{})
	return err
}
