package service

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// precondition is the metadata of a patch. The API server refuses it for any other life or version.
type precondition struct {
	Name            string    `json:"name"`
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
}

func preconditionOf(object metav1.Object) precondition {
	return precondition{Name: object.GetName(), UID: object.GetUID()}
}

type patcher[T any] interface {
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (T, error)
}

// patchStatus replaces status.loadBalancer.ingress, which Services and Ingresses both have.
func patchStatus[T any, Entry corev1.LoadBalancerIngress | networkingv1.IngressLoadBalancerIngress](ctx context.Context, s *syncer, client patcher[T], object precondition, entries []Entry) error {
	var patch struct {
		Metadata precondition `json:"metadata"`
		Status   struct {
			LoadBalancer struct {
				Ingress []Entry `json:"ingress"`
			} `json:"loadBalancer"`
		} `json:"status"`
	}
	patch.Metadata, patch.Status.LoadBalancer.Ingress = object, entries
	if s.runtime.DryRun() {
		reconcile.Logger(ctx).Info("Would write the status", zap.Reflect("addresses", entries))
		return nil
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = client.Patch(ctx, object.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: s.fieldManager()}, "status")
	}
	if err != nil && !kube.IsGone(err) {
		return fmt.Errorf("write the status: %w", err)
	}
	return nil
}

// fieldManager tells apart two installations that serve different classes of one cluster.
func (s *syncer) fieldManager() string { return component + "-" + s.Model.Name }

// publishService reports whether the status had to change.
func (s *syncer) publishService(ctx context.Context, service *corev1.Service, addresses []netip.Addr) (bool, error) {
	if slices.Equal(addresses, statusAddresses(service)) {
		return false, nil
	}
	var entries []corev1.LoadBalancerIngress
	for _, ip := range addresses {
		entries = append(entries, corev1.LoadBalancerIngress{IP: ip.String()})
	}
	return true, patchStatus(ctx, s, s.kube.CoreV1().Services(service.Namespace), preconditionOf(service), entries)
}

// statusAddresses has the zero address for an entry that is only a host name.
func statusAddresses(service *corev1.Service) (addresses []netip.Addr) {
	for _, entry := range service.Status.LoadBalancer.Ingress {
		ip, _ := netip.ParseAddr(entry.IP)
		addresses = append(addresses, ip)
	}
	return addresses
}

func join(addresses []netip.Addr) string {
	var texts []string
	for _, ip := range addresses {
		texts = append(texts, ip.String())
	}
	return strings.Join(texts, ", ")
}
