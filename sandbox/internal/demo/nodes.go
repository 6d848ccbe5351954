package demo

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const flannelPrefix = "flannel.alpha.coreos.com/"

// move gives a Node a new external address.
type move struct {
	node    string
	address netip.Addr
}

// annotation returns the name, without its prefix, under which flannel expects
// the new address.
func (m move) annotation() string {
	if m.address.Is6() {
		return "public-ipv6-overwrite"
	}
	return "public-ip-overwrite"
}

// replaces reports whether old is the external address of the same family.
func (m move) replaces(old corev1.NodeAddress) bool {
	address, err := netip.ParseAddr(old.Address)
	return err == nil && old.Type == corev1.NodeExternalIP && address.Is6() == m.address.Is6()
}

// setAddress updates the Node's status, as a cloud provider would.
func (s *stage) setAddress(ctx context.Context, m move) error {
	nodes := s.kube.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, m.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Status.Addresses = append(slices.DeleteFunc(node.Status.Addresses, m.replaces),
			corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: m.address.String()})
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("set the address of Node %s: %w", m.node, err)
	}
	return nil
}

// showAnnotation waits until the API server has the new address in the Node's
// annotation, and prints it with the time since began.
func (s *stage) showAnnotation(ctx context.Context, m move, began time.Time) error {
	return eventually(ctx, func() error {
		node, err := s.kube.CoreV1().Nodes().Get(ctx, m.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		got := node.Annotations[flannelPrefix+m.annotation()]
		if got != m.address.String() {
			return fmt.Errorf("%s of Node %s is %q, want %s", m.annotation(), m.node, got, m.address)
		}
		s.out.Printf("  %s  ExternalIP %-14s  ->  %-37s  after %s",
			m.node, m.address, m.annotation()+"="+got, time.Since(began).Round(time.Millisecond))
		return nil
	})
}
