package demo

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// killReplica kills an annotator and moves every Node at once. The Nodes of the
// survivors follow straight away, and the rest after the takeover.
func killReplica(ctx context.Context, s *stage) error {
	nodes, err := s.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list Nodes: %w", err)
	}
	replicas := s.stack.Replicas("annotator")
	if len(replicas) < 2 {
		return fmt.Errorf("a takeover needs two annotators, found %d", len(replicas))
	}

	victim := replicas[0]
	s.out.Printf("  kill -9 %s, then change every Node; times count from the kill", victim.Name())
	killed := time.Now()
	s.stack.Kill(victim)

	group, moving := errgroup.WithContext(ctx)
	address := netip.MustParseAddr("198.51.100.100")
	for _, node := range nodes.Items {
		address = address.Next()
		m := move{node.Name, address}
		group.Go(func() error {
			if err := s.setAddress(moving, m); err != nil {
				return err
			}
			return s.showAnnotation(moving, m, killed)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.out.Print("  The new shares:")
	return showPartitions(ctx, s)
}
