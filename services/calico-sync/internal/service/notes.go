package service

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/plan"
)

// tell says what the datastore holds for a Node that exists.
func (s *syncer) tell(ctx context.Context, name string) {
	hosts := slices.DeleteFunc(s.hostsOf(name), func(h plan.Host) bool { return s.onEtcd && !h.Node.Exists() })
	if len(hosts) == 0 {
		reconcile.Ignored(ctx, "Calico has no Node for it: calico-node makes one when it starts there")
	}
	for _, h := range hosts {
		line := fmt.Sprintf("Calico's node %s: %d addresses in use", h.Name, len(h.Allocations()))
		if s.onEtcd && s.syncLabels {
			line += ", labels copied"
		}
		if s.endpoints.Enabled {
			line += ", host endpoint kept"
		}
		reconcile.Synced(ctx, line)
	}
}

// tellRemoved says what is left of a deleted Node.
func (s *syncer) tellRemoved(ctx context.Context, name string) {
	kept := false
	for _, h := range s.hostsOf(name) {
		for _, a := range h.Allocations() {
			if !a.Recognized() {
				kept = true
				reconcile.Logger(ctx).Warn("Keeping an address of a deleted Node that is neither a Pod's nor a tunnel's", zap.Stringer("address", a.Address), zap.String("handle", a.Handle))
				reconcile.Partial(ctx, fmt.Sprintf("%s is kept, since it is neither a Pod's address nor a tunnel's", a.Address))
			}
		}
	}
	if !kept {
		reconcile.Synced(ctx, "its records are removed from Calico")
	}
}
