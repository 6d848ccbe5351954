package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/drain"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

const (
	reasonSettling         = "WaitingForCreate"
	reasonDraining         = "DrainingNode"
	reasonDetaching        = "WaitingForVolumeDetach"
	reasonDeletingInstance = "DeletingInstance"

	defaultDetachSeconds = 300
)

var errControlPlane = errors.New("the Node is labelled as a control plane, so it is neither drained nor destroyed; reset it with kubeadm and remove the label")

// takeDown returns nil once the VM, the Node and the token are gone, in that order.
func (p *pass) takeDown(ctx context.Context) error {
	if p.status.Deletion == nil {
		p.status.Deletion = &api.DeletionStatus{}
	}
	// If every call was refused outright there is no VM, and no need for a provider that answers.
	if instance := p.status.Instance; instance != nil && (p.status.Operation != nil || instance.Attempt > 0 || instance.ID != "") {
		if err := p.destroy(ctx); err != nil {
			return err
		}
		// A Node may have registered up to the VM's last moment.
		nodes, err := p.nodes(ctx)
		if err != nil {
			return err
		}
		if len(nodes) > 0 {
			node := nodes[0]
			err := p.change(ctx, "delete Node "+node.Name, func() error {
				return ignoreGone(p.core.Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(node.UID))}))
			})
			if err != nil {
				return err
			}
		}
	}
	return p.deleteToken(ctx)
}

// destroy returns nil once the provider says that there is no VM.
func (p *pass) destroy(ctx context.Context) error {
	nodes, err := p.nodes(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(nodes, plan.IsControlPlane) {
		p.set(api.Deleting, yes, "ControlPlaneProtected", errControlPlane.Error())
		return reconcile.Permanent(errControlPlane)
	}
	deletion := p.status.Deletion
	needsDrain := func() bool { return len(nodes) > 0 && !deletion.Drained }
	// The provider is asked before the first pass of a drain and after the last.
	if needsDrain() && deletion.NodeDrainStartTime != nil {
		if err := p.empty(ctx, nodes[0]); err != nil {
			return err
		}
	}
	if err := p.paced(); err != nil {
		return err
	}
	vm, err := p.settle(ctx)
	if vm == nil {
		return err
	}
	if needsDrain() {
		if err := p.empty(ctx, nodes[0]); err != nil {
			return err
		}
	}
	deletion.Drained = true
	if p.get(api.Deleting).Reason != reasonProviderFailed {
		p.set(api.Deleting, yes, reasonDeletingInstance, "Deleting VM "+vm.Name)
	}
	instance := p.status.Instance
	operation := &api.Operation{Verb: verbDelete, RequestID: plan.RequestID(instance, verbDelete), StartedAt: metav1.Now()}
	var result cloud.Operation
	err = p.change(ctx, "delete VM "+vm.Name, func() (err error) {
		result, err = p.providers[instance.Provider].Delete(ctx, vm, operation.RequestID)
		return err
	})
	if err != nil {
		return p.deleteFailed(err)
	}
	p.status.Operation, operation.Name = operation, result.Name
	_, err = p.conclude(ctx, result)
	return err
}

// settle returns the VM once no operation is under way. With neither a VM nor an error, it is gone.
func (p *pass) settle(ctx context.Context) (*cloud.Instance, error) {
	operation := p.status.Operation
	if operation != nil && operation.Name != "" {
		provider, ref, err := p.locate()
		if err != nil {
			return nil, p.deleteFailed(err)
		}
		result, err := provider.Poll(ctx, ref.Location, operation.Name)
		if err != nil {
			return nil, p.deleteFailed(err)
		}
		return p.conclude(ctx, result)
	}
	vm, _, err := p.lookUp(ctx)
	switch {
	case err != nil:
		return nil, p.deleteFailed(err)
	case vm != nil:
		p.status.Instance.ID, p.status.Operation = vm.ID, nil
	case operation != nil && operation.Verb == verbCreate && time.Since(operation.StartedAt.Time) < p.settleTime:
		p.set(api.Deleting, yes, reasonSettling, fmt.Sprintf("A request for the VM got no answer, and it may appear for %v after that", p.settleTime))
		return nil, p.pollLater(operation.StartedAt)
	}
	return vm, nil
}

// conclude is settle for an operation whose state is known. Only a look-up proves a VM gone.
func (p *pass) conclude(ctx context.Context, result cloud.Operation) (*cloud.Instance, error) {
	operation := p.status.Operation
	if !result.Done {
		if operation.Verb == verbCreate {
			p.set(api.Deleting, yes, reasonSettling, "The VM's creation must end first")
		}
		return nil, p.pollLater(operation.StartedAt)
	}
	p.endAttempt()
	vm, _, err := p.lookUp(ctx)
	switch {
	case err != nil:
		return nil, p.deleteFailed(err)
	case vm == nil || operation.Verb == verbCreate:
		return vm, nil
	case result.Failure != nil:
		return nil, p.deleteFailed(result.Failure)
	}
	return nil, p.deleteFailed(errors.New("the deletion has ended, and the VM is still there"))
}

const reasonProviderFailed = "ProviderFailed"

func (p *pass) deleteFailed(err error) error {
	p.set(api.Deleting, yes, reasonProviderFailed, err.Error())
	return p.backOff(err)
}

// empty returns nil once the Node has no Pods to wait for and no volumes, or the Machine's timeouts have passed.
func (p *pass) empty(ctx context.Context, node *corev1.Node) error {
	deletion, limits := p.status.Deletion, p.machine.Spec.Deletion
	if deletion.NodeDrainStartTime == nil {
		deletion.NodeDrainStartTime = new(metav1.Now())
	}
	if p.runtime.DryRun() {
		return p.change(ctx, "drain Node "+node.Name, nil)
	}
	if deletion.WaitForNodeVolumeDetachStartTime == nil {
		remaining, err := drain.Pass(ctx, p.core, node)
		if err != nil {
			return err
		}
		if len(remaining) > 0 {
			if err := waitUnlessOver(*deletion.NodeDrainStartTime, limits.NodeDrainTimeoutSeconds); err != nil {
				p.set(api.Deleting, yes, reasonDraining, remaining.String())
				return err
			}
			p.events.Event(referenceTo(p.machine, "Machine"), corev1.EventTypeWarning, "DrainTimeout", "Going on, although "+remaining.String())
		}
		// Pods that are left keep their volumes, and a silent kubelet unmounts none.
		if len(remaining) > 0 || drain.Unreachable(node) {
			deletion.Drained = true
			return nil
		}
		deletion.WaitForNodeVolumeDetachStartTime = new(metav1.Now())
	}
	if attached := len(node.Status.VolumesAttached); attached > 0 && !drain.Unreachable(node) {
		if err := waitUnlessOver(*deletion.WaitForNodeVolumeDetachStartTime, ptr.Deref(limits.NodeVolumeDetachTimeoutSeconds, defaultDetachSeconds)); err != nil {
			p.set(api.Deleting, yes, reasonDetaching, fmt.Sprintf("Node %s has %d volumes attached", node.Name, attached))
			return err
		}
	}
	deletion.Drained = true
	return nil
}

// waitUnlessOver returns nil once the limit has passed. A limit of 0 never does.
func waitUnlessOver(since metav1.Time, limitSeconds int32) error {
	switch left := time.Until(since.Add(time.Duration(limitSeconds) * time.Second)); {
	case limitSeconds == 0:
		return reconcile.After(pollDelay(since))
	case left > 0:
		return reconcile.After(min(left, pollDelay(since)))
	}
	return nil
}
