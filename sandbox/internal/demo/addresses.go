package demo

import (
	"context"
	"net/netip"
	"time"
)

// changeAddresses moves three Nodes, one at a time, and times each.
func changeAddresses(ctx context.Context, s *stage) error {
	for _, m := range []move{
		{"worker-1", netip.MustParseAddr("198.51.100.1")},
		{"worker-2", netip.MustParseAddr("198.51.100.2")},
		{"worker-6", netip.MustParseAddr("2001:db8:1::6")},
	} {
		began := time.Now()
		if err := s.setAddress(ctx, m); err != nil {
			return err
		}
		if err := s.showAnnotation(ctx, m, began); err != nil {
			return err
		}
	}
	return nil
}
