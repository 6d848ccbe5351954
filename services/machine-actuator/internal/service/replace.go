package service

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/bootstrap"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

// considerReplacing begins to take down a VM that is not what the spec asks for, if it may.
func (p *pass) considerReplacing(ctx context.Context) error {
	instance := p.status.Instance
	if instance == nil || p.status.Deletion != nil || !p.outdated() {
		return nil
	}
	nodes, err := p.nodes(ctx)
	// A VM that has never had a Node runs nothing, and needs no turn.
	inUse := instance.Joined || len(nodes) > 0
	switch {
	case err != nil:
		return err
	case instance.ProvisionedAt == nil && inUse:
		return nil // The status has yet to catch up with it.
	case instance.ProvisionedAt == nil:
	case api.SetOf(p.machine.OwnerReferences) != nil:
		p.set(api.UpToDate, no, "WaitingForSet", "The set replaces this Machine")
		return nil
	default:
		if err := p.mayReplace(ctx, nodes); err != nil {
			return err
		}
		if inUse {
			if err := p.takeTurn(ctx); err != nil {
				return err
			}
		}
	}
	p.status.Deletion, p.status.Replacing = &api.DeletionStatus{}, p.status.Replacing || inUse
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
	if instance.ProvisionedAt != nil || p.cluster == nil {
		return false
	}
	was, _ := plan.Locate(instance)
	now := plan.PlaceOf(p.cluster, p.machine.Spec.FailureDomain)
	return was.Provider != now.Provider || (now.Provider == plan.GCE && was != now)
}

// mayReplace destroys nothing that is known to have no successor.
func (p *pass) mayReplace(ctx context.Context, nodes []*corev1.Node) error {
	refuse := func(reason string, err error) error {
		p.set(api.UpToDate, no, reason, err.Error())
		return err
	}
	if p.cluster == nil {
		return refuse(p.get(api.ClusterFound).Reason, reconcile.Permanent(errors.New(p.get(api.ClusterFound).Message)))
	}
	if _, _, err := p.buildable(); err != nil {
		return refuse(reasonNoProvider, reconcile.Permanent(err))
	}
	var err error
	// The token is never stored. It only takes the room of the real one.
	join := bootstrap.Join{Version: p.machine.Spec.Version, Bootstrap: p.machine.Spec.Bootstrap, Token: bootstrap.NewToken(p.machine, 0, time.Now())}
	// These reads may fail for a moment, and no event says when they would succeed.
	if join.Discovery, err = p.discovery(ctx, p.cluster); err != nil {
		return refuse(reasonNoClusterInfo, err)
	}
	if join.Secrets, err = p.readSecrets(ctx); err != nil {
		return refuse(reasonSecretUnusable, err)
	}
	if _, err := join.UserData(); err != nil {
		return refuse(reasonUserDataUnusable, reconcile.Permanent(err))
	}
	if slices.ContainsFunc(nodes, plan.IsControlPlane) {
		return refuse("ControlPlaneUpgradeRefused", reconcile.Permanent(errControlPlane))
	}
	return nil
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
		other, err := p.machines.Get(ctx, p.machine.Namespace, last.Name)
		if err != nil {
			return err
		}
		if other != nil && other.UID == last.UID && holdsTurn(other, *last) {
			// Naming the other would rewrite every waiting Machine at each turn.
			p.set(api.UpToDate, no, "WaitingForTurn", "Waiting for the Machine in the Cluster's status.lastReplacement to be replaced and ready")
			return reconcile.After(pollDelay(p.get(api.UpToDate).LastTransitionTime))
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
