package service

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/internal/engine"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

const maxOrphanDeletes = 5

// orphansKey gives the orphans to one replica.
var orphansKey = reconcile.Key{Resource: "orphans.switchyard.dev", Name: "vms"}

// orphans is used only by the reconciles of orphansKey, but for its count.
type orphans struct {
	// suspected holds, by provider ID, the list in which a VM first had no Machine.
	suspected map[string]time.Time
	count     atomic.Int64
}

type orphan struct {
	*cloud.Instance
	provider   cloud.Provider
	providerID string
}

func (a *actuator) syncOrphans(ctx context.Context) error {
	found, total, err := a.findOrphans(ctx)
	if err != nil {
		return err
	}
	a.orphans.count.Store(int64(len(found)))
	for _, o := range found {
		reconcile.Logger(ctx).Warn("Found a VM that no Machine has", zap.String("providerID", o.providerID), zap.String("machineUID", o.Labels[plan.LabelMachine]), zap.Time("created", o.Created))
	}
	if !a.deleteOrphans {
		return nil
	}
	if engine.Implausible(len(found), total) && !a.allowMassDelete {
		reconcile.Logger(ctx).Error("Holding the sweep's deletes: implausibly many VMs have no Machine; if that is right, pass --allow-mass-delete", zap.Int("orphans", len(found)), zap.Int("total", total))
		return nil
	}
	var problem error
	for _, o := range found[:min(len(found), maxOrphanDeletes)] {
		// The next list shows whether it worked.
		problem = cmp.Or(a.change(ctx, "delete the orphaned VM "+o.providerID, func() error {
			_, err := o.provider.Delete(ctx, o.Instance, uuid.NewString())
			return err
		}), problem)
		delete(a.orphans.suspected, o.providerID)
	}
	return problem
}

// findOrphans returns the VMs that two sweeps have found without a Machine, each by a live read after its list.
func (a *actuator) findOrphans(ctx context.Context) (found []orphan, total int, _ error) {
	listings := a.inventory.load()
	all, err := a.machines.list(ctx, "", "")
	if err != nil {
		return nil, 0, err
	}
	claimed := map[string]bool{}
	for _, m := range all {
		if claimed[m.Spec.ProviderID] = true; m.Status.Instance != nil {
			claimed[m.Status.Instance.ProviderID] = true
		}
	}
	suspected := map[string]time.Time{}
	for place, l := range listings {
		total += len(l.vms)
		for _, vm := range l.vms {
			o := orphan{vm, a.providers[place.Provider], a.providers[place.Provider].Describe(vm.Ref).ProviderID}
			if claimed[o.providerID] || vm.Labels[plan.LabelFormat] != plan.Format || vm.Labels[plan.LabelMachine] == "" || time.Since(vm.Created) < a.orphanAge {
				continue
			}
			nodes, err := a.nodesWith(ctx, o.providerID, vm.Name)
			if err != nil {
				return nil, 0, err
			}
			if slices.ContainsFunc(nodes, plan.IsControlPlane) {
				continue
			}
			// A handover brings sweeps in quick succession, and those count as one.
			if suspected[o.providerID] = cmp.Or(a.orphans.suspected[o.providerID], l.began); l.began.Sub(suspected[o.providerID]) >= a.sweepPeriod/2 {
				found = append(found, o)
			}
		}
	}
	a.orphans.suspected = suspected
	slices.SortFunc(found, func(a, b orphan) int { return a.Created.Compare(b.Created) })
	return found, total, nil
}
