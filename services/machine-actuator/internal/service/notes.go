package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
)

// tell says what has come of a Machine, by its saved status.
func (p *pass) tell(ctx context.Context) {
	switch ready, vm := p.get(api.Ready), p.status.Instance; {
	case p.machine.Spec.Role == api.RoleControlPlane:
		reconcile.Ignored(ctx, "it is of the control plane, which is only observed")
	case p.get(api.Paused).Status == yes:
		reconcile.Ignored(ctx, "its Cluster is paused")
	case ready.Status == yes && vm != nil && p.status.NodeRef != nil:
		reconcile.Synced(ctx, fmt.Sprintf("VM %s runs as Node %s", vm.Name, p.status.NodeRef.Name))
	default:
		reconcile.Partial(ctx, fmt.Sprintf("it is %s: %s", strings.ToLower(string(p.status.Phase)), cmp.Or(ready.Message, ready.Reason)))
	}
}

func tellSet(ctx context.Context, set *api.MachineSet) {
	c := conditions{&set.Status.Observed}
	switch ready := c.get(api.Ready); {
	case c.get(api.Paused).Status == yes:
		reconcile.Ignored(ctx, "its Cluster is paused")
	case ready.Status == yes:
		reconcile.Synced(ctx, fmt.Sprintf("%d Machines are ready and up to date", set.Status.ReadyReplicas))
	default:
		reconcile.Partial(ctx, ready.Message)
	}
	if held := c.get(api.Remediating); held.Status == no {
		reconcile.Partial(ctx, held.Message)
	}
}

// orphanCount is 0 on all replicas but one.
func (a *actuator) orphanCount() int {
	if _, owned := a.runtime.OwnedSince(orphansKey); !owned {
		return 0
	}
	return int(a.orphans.count.Load())
}

func (a *actuator) findings() []reconcile.Finding {
	if count := a.orphanCount(); count > 0 {
		return []reconcile.Finding{{Alert: "SwitchyardMachineOrphans", Text: "VMs that belong to no Machine", Count: count}}
	}
	return nil
}
