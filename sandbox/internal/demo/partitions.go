package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
)

// partitions is the number that the watcher creates by default.
const partitions = 16

// showPartitions waits for the annotators to agree on even shares, and
// draws them.
func showPartitions(ctx context.Context, s *stage) error {
	replicas := s.stack.Replicas("annotator")
	var shares []int
	err := eventually(ctx, func() (err error) {
		shares, err = evenShares(replicas)
		return err
	})
	if err != nil {
		return err
	}
	for i, r := range replicas {
		bar := strings.Repeat("#", shares[i]) + strings.Repeat(".", partitions-shares[i])
		s.out.Printf("  %-12s %s  %d of %d", r.Name(), bar, shares[i], partitions)
	}
	return nil
}

// evenShares returns how many partitions each replica owns, or an error while
// some have no owner or the shares are uneven.
func evenShares(replicas []*service.Replica) ([]int, error) {
	if len(replicas) == 0 {
		return nil, errors.New("no replica is running")
	}
	var shares []int
	var total int
	for _, r := range replicas {
		owned, err := r.Metric("switchyard_partitions_owned")
		if err != nil {
			return nil, err
		}
		shares = append(shares, int(owned))
		total += int(owned)
	}
	if total != partitions || slices.Max(shares)-slices.Min(shares) > 1 {
		return nil, fmt.Errorf("the replicas own %v of %d partitions", shares, partitions)
	}
	return shares, nil
}
