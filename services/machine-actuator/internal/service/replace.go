package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

const turnPoll = 3 * time.Second

// considerReplacing begins to take down a VM that is not what the spec asks for, if it may.
func (p *pass) considerReplacing(ctx context.Context) error {
	instance := p.status.Instance
	if instance == nil || p.status.Deletion != nil || !p.outdated() {
		return nil
	}
	if instance.ProvisionedAt != nil {
		if setOf(p.machine.OwnerReferences) != nil {
			p.set(api.UpToDate, no, "WaitingForSet", "The set replaces this Machine")
			return nil
		}
		if err := p.mayReplace(ctx); err != nil {
			return err
		}
	}
	p.status.Deletion, p.status.Replacing = &api.DeletionStatus{}, p.status.Replacing || instance.Joined
	p.set(api.UpToDate, no, "Replacing", "The VM is being replaced")
	// From here on the turn is ours, whatever the spec says next.
	if err := p.save(ctx); err != nil {
		p.status.Deletion = nil
		return err
	}
	return nil
}

// outdated also holds for a VM that was refused where the Cluster no longer puts any.
func (p *pass) outdated() bool {
	instance := p.status.Instance
	if instance.SpecHash != plan.SpecHash(p.machine.Spec) {
		return true
	}
	place, _ := plan.Locate(instance)
	return instance.ProvisionedAt == nil && p.cluster != nil && place != plan.PlaceOf(p.cluster, p.machine.Spec.FailureDomain)
}

// mayReplace destroys nothing that is known to have no successor.
func (p *pass) mayReplace(ctx context.Context) error {
	refuse := func(reason string, err error) error {
		p.set(api.UpToDate, no, reason, err.Error())
		return reconcile.Permanent(err)
	}
	if p.cluster == nil {
		return refuse(p.get(api.ClusterFound).Reason, errors.New(p.get(api.ClusterFound).Message))
	}
	if _, _, err := p.buildable(); err != nil {
		return refuse(reasonNoProvider, err)
	}
	if _, err := p.discovery(ctx, p.cluster); err != nil {
		return refuse(reasonNoClusterInfo, err)
	}
	switch nodes, err := p.nodes(ctx); {
	case err != nil:
		return err
	case slices.ContainsFunc(nodes, plan.IsControlPlane):
		return refuse("ControlPlaneUpgradeRefused", errControlPlane)
	case len(nodes) == 0 && !p.status.Instance.Joined:
		return nil // It runs nothing, so it needs no turn.
	}
	return p.takeTurn(ctx)
}

// takeTurn lets one of a Cluster's Machines at a time go. Replicas agree on which
// through a conditional write to the Cluster's status.
func (p *pass) takeTurn(ctx context.Context) error {
	ours := api.Turn{Name: p.machine.Name, UID: p.machine.UID, Generation: p.machine.Generation}
	switch last := p.cluster.Status.LastReplacement; {
	case last == nil:
	case *last == ours:
		return nil
	case last.UID != ours.UID:
		other, err := p.machines.get(ctx, p.machine.Namespace, last.Name)
		if err != nil {
			return err
		}
		if other != nil && other.UID == last.UID && holdsTurn(other, *last) {
			p.set(api.UpToDate, no, "WaitingForTurn", "Waiting until Machine "+last.Name+" has been replaced and is ready")
			return reconcile.After(turnPoll)
		}
	}
	p.cluster.Status.LastReplacement = &ours
	return p.clusters.updateStatus(ctx, p.cluster)
}

// holdsTurn also holds between the taking of a turn and the start of the replacement.
func holdsTurn(m *api.Machine, turn api.Turn) bool {
	instance := m.Status.Instance
	return m.Status.Replacing || (m.Generation == turn.Generation && instance != nil && instance.SpecHash != plan.SpecHash(m.Spec))
}

// startOver forgets the VM that is gone.
func (p *pass) startOver() {
	status := p.status
	status.Serial++
	status.Instance, status.Operation, status.NodeRef, status.Addresses, status.Deletion = nil, nil, nil, nil, nil
	p.remove(api.BootstrapConfigReady, api.InfrastructureReady, api.NodeReady, api.Deleting)
	p.pacer.forget(p.key)
}
