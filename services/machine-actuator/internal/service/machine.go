package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
)

// The reasons for which a Machine is Failed.
const (
	reasonInvalid       = "InvalidConfiguration"
	reasonNameTaken     = "NameTaken"
	reasonUnknownVM     = "ProviderIDNotOurs"
	reasonInstanceGone  = "InstanceGone"
	reasonStopped       = "InstanceStopped"
	reasonOutOfCapacity = "OutOfCapacity"
	reasonJoinTimeout   = "JoinTimeout"
	reasonCreateRefused = "ControlPlaneCreateRefused"
)

var failures = []string{reasonInvalid, reasonNameTaken, reasonUnknownVM, reasonInstanceGone, api.ReasonPreempted, reasonStopped, reasonOutOfCapacity, reasonJoinTimeout, reasonCreateRefused}

// pass is one reconcile of a Machine.
type pass struct {
	*actuator
	conditions
	key     reconcile.Key
	machine *api.Machine
	status  *api.MachineStatus
	// cluster is nil if there is none.
	cluster *api.Cluster

	// nameTaken says that the last look-up found another's VM under the name.
	nameTaken bool

	saved []byte
	// announced is the Ready condition of the saved status.
	announced metav1.Condition
}

func (a *actuator) syncMachine(ctx context.Context, key reconcile.Key) error {
	m, err := a.machines.Get(ctx, key.Namespace, key.Name)
	if m == nil {
		if err == nil {
			a.pacer.forget(key)
		}
		return err
	}
	p := &pass{actuator: a, conditions: conditions{&m.Status.Observed}, key: key, machine: m, status: &m.Status}
	p.saved, p.announced = encode(p.status), p.get(api.Ready)
	err = p.advance(ctx)
	if m.DeletionTimestamp != nil && !p.machine.HasFinalizer() {
		return err
	}
	err = cmp.Or(p.saveOutcome(ctx), err)
	p.tell(ctx)
	return err
}

// saveOutcome is save, but gets past an edit that left the status alone. A deletion
// that comes during a create must not cost us the name of the operation.
func (p *pass) saveOutcome(ctx context.Context) error {
	for {
		conflict := p.save(ctx)
		if !apierrors.IsConflict(conflict) || p.status.Operation == nil {
			return conflict
		}
		live, err := p.machines.Get(ctx, p.key.Namespace, p.key.Name)
		if live == nil || live.UID != p.machine.UID || !bytes.Equal(encode(&live.Status), p.saved) {
			return cmp.Or(err, conflict)
		}
		p.machine.ResourceVersion = live.ResourceVersion
	}
}

func (p *pass) advance(ctx context.Context) (err error) {
	m := p.machine
	p.cluster, err = p.findCluster(ctx, m.Namespace, cmp.Or(string(m.Spec.ClusterName), p.status.ClusterName), p.conditions)
	// The guard comes second, since a Cluster that went with its CRD may have been paused.
	if m.Spec.Role != api.RoleControlPlane && (err != nil || !p.atRest()) {
		err = cmp.Or(p.guard(ctx), err)
	}
	if err != nil {
		return err
	}
	p.remove(api.Released)
	if p.cluster != nil {
		p.status.ClusterName = p.cluster.Name
	}
	switch {
	case m.Spec.Role == api.RoleControlPlane:
		return p.observeControlPlane(ctx)
	case p.get(api.Paused).Status == yes:
		return nil
	case m.DeletionTimestamp != nil:
		return p.finalize(ctx)
	}
	if err := p.hold(ctx); err != nil {
		return err
	}

	// While a Machine waits for its turn to be replaced, its old VM is kept as before.
	waiting := p.considerReplacing(ctx)
	if p.status.Deletion != nil {
		if err := p.takeDown(ctx); err != nil {
			return err
		}
		p.startOver()
	}
	if p.status.Instance == nil || p.status.Instance.ProvisionedAt == nil {
		if err := p.provision(ctx); err != nil || p.status.Instance == nil {
			return err
		}
	}
	if id := p.status.Instance.ProviderID; m.Spec.ProviderID != id {
		m.Spec.ProviderID = id
		if err := p.change(ctx, "set the provider ID", func() error { return p.patchMachine(ctx, m) }); err != nil {
			return err
		}
	}
	return mostUrgent(p.checkInstance(ctx), p.link(ctx), p.watchInstance(ctx), waiting)
}

func (p *pass) finalize(ctx context.Context) error {
	if !p.machine.HasFinalizer() {
		return nil
	}
	if err := p.takeDown(ctx); err != nil {
		return err
	}
	p.machine.Finalizers = slices.DeleteFunc(p.machine.Finalizers, func(name string) bool { return name == api.Finalizer })
	return p.change(ctx, "remove the finalizer", func() error { return kube.IgnoreGone(p.patchMachine(ctx, p.machine)) })
}

func encode(status *api.MachineStatus) []byte {
	data, _ := json.Marshal(status) // It holds only plain values.
	return data
}

// save writes the status if it has changed, and records an Event if what it comes to has.
func (p *pass) save(ctx context.Context) error {
	p.summarize()
	p.stamp(p.machine.Generation)
	current := encode(p.status)
	if bytes.Equal(current, p.saved) {
		return nil
	}
	if err := p.machines.updateStatus(ctx, p.machine); err != nil {
		return err
	}
	if ready := p.get(api.Ready); ready.Reason != p.announced.Reason {
		kind := corev1.EventTypeWarning
		if ready.Status == yes || slices.Contains(progress, ready.Reason) {
			kind = corev1.EventTypeNormal
		}
		p.events.Event(referenceTo(p.machine, "Machine"), kind, ready.Reason, cmp.Or(ready.Message, "The Machine is "+strings.ToLower(string(p.status.Phase))))
	}
	p.saved, p.announced = current, p.get(api.Ready)
	return nil
}

// progress has the reasons for which a Machine is unready in the normal course of things.
var progress = []string{reasonCreating, reasonWaitingForNode, reasonSettling, reasonDraining, reasonDetaching, reasonDeletingInstance}

func referenceTo(object metav1.Object, kind string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: api.GroupVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// summarize derives the Ready condition and the phase.
func (p *pass) summarize() {
	status := p.status
	provisioned := status.Instance != nil && status.Instance.ProvisionedAt != nil
	causes := []string{api.InfrastructureReady, api.NodeReady}
	if !provisioned && p.machine.Spec.Role != api.RoleControlPlane {
		causes = append([]string{api.ClusterFound, api.BootstrapConfigReady}, causes...)
	}
	var cause metav1.Condition
	switch i := slices.IndexFunc(causes, func(kind string) bool { return p.get(kind).Status == no }); {
	case p.get(api.Deleting).Status == yes:
		cause = p.get(api.Deleting)
	case i >= 0:
		cause = p.get(causes[i])
	case p.get(api.NodeReady).Status != yes:
		cause = cmp.Or(p.get(api.Released), p.get(api.Paused))
		cause.Reason = cmp.Or(cause.Reason, string(api.PhasePending))
	}
	if cause.Reason == "" {
		p.set(api.Ready, yes, api.Ready, "")
	} else {
		p.set(api.Ready, no, cause.Reason, cause.Message)
	}

	status.FailureMessage = ""
	switch {
	case p.machine.DeletionTimestamp != nil:
		status.Phase = api.PhaseDeleting
	case status.Deletion != nil:
		status.Phase = api.PhaseUpdating
	case slices.Contains(failures, cause.Reason):
		status.Phase, status.FailureMessage = api.PhaseFailed, cause.Message
	case status.NodeRef != nil:
		status.Phase = api.PhaseRunning
	case provisioned:
		status.Phase = api.PhaseProvisioned
	case status.Instance != nil:
		status.Phase = api.PhaseProvisioning
	default:
		status.Phase = api.PhasePending
	}

	// A set goes by this condition, and by how long it has been false.
	switch {
	case cause.Reason == "":
		p.set(api.NodeHealthy, yes, "Healthy", "")
	case status.Phase == api.PhaseFailed, status.Deletion == nil && provisioned && status.Instance.Joined:
		p.set(api.NodeHealthy, no, cause.Reason, cause.Message)
	default:
		p.remove(api.NodeHealthy)
	}
}
