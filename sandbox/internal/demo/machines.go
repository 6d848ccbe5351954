package demo

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// scaleMachines waits for the sample set's Nodes, and then shrinks the set.
func scaleMachines(ctx context.Context, s *stage) error {
	show := func(count int) error {
		return eventually(ctx, func() error {
			nodes, err := s.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/worker"})
			if err != nil {
				return err
			}
			if vms := s.stack.Infra.GCE.Instances(); len(nodes.Items) != count || len(vms) != count {
				return fmt.Errorf("there are %d Nodes and %d VMs, want %d", len(nodes.Items), len(vms), count)
			}
			for _, node := range nodes.Items {
				s.out.Printf("  Node %s  ->  %s", node.Name, node.Spec.ProviderID)
			}
			return nil
		})
	}
	if err := show(3); err != nil {
		return err
	}
	began := time.Now()
	s.out.Print("  The set is scaled to 2")
	err := s.kube.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath("/apis/switchyard.dev/v1alpha1/namespaces/default/machinesets/workers/scale").
		Body([]byte(`{"spec": {"replicas": 2}}`)).Do(ctx).Error()
	if err == nil {
		err = show(2)
	}
	if err == nil {
		s.out.Printf("  The third was drained and deleted in %v", time.Since(began).Round(time.Millisecond))
	}
	return err
}
