package service

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/plan"
)

var errStale = errors.New("the Node has changed since the plan was made")

// writer makes conditional changes to Nodes.
type writer struct {
	nodes          corev1client.NodeInterface
	applied, stale prometheus.Counter
}

func newWriter(nodes corev1client.NodeInterface, metrics prometheus.Registerer) *writer {
	patches := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "switchyard_annotator_patches_total",
		Help: "Patches of Nodes that were applied, or refused because the Node had changed.",
	}, []string{"result"})
	return &writer{nodes: nodes, applied: patches.WithLabelValues("applied"), stale: patches.WithLabelValues("stale")}
}

// write makes a change that was planned for node, or returns errStale.
func (w *writer) write(ctx context.Context, node *corev1.Node, change plan.Change) error {
	patch, err := encodePatch(node, change)
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	_, refusal := w.nodes.Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: component})
	if refusal == nil {
		w.applied.Inc()
		return nil
	}
	// A failed test has the same status as a refusal by validation or admission,
	// which must not pass for a lost race. Only the Node itself tells them apart.
	if apierrors.IsInvalid(refusal) {
		live, err := w.nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("get the Node after a refused patch: %w", err)
		}
		if !reflect.DeepEqual(preconditions(node, change.Inputs), preconditions(live, change.Inputs)) {
			w.stale.Inc()
			return errStale
		}
	}
	return fmt.Errorf("patch the Node: %w", refusal)
}
