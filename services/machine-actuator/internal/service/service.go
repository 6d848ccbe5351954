// Package service is machine-actuator as a Switchyard service.
//
// An event is only a key. Each reconcile reads the live object, takes the steps
// that need no waiting, and saves them on the condition that nothing changed.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/removal"
)

const (
	clusters event.Resource = api.Clusters
	machines event.Resource = api.Machines
	sets     event.Resource = api.MachineSets

	// conflictPause is the wait before reading again what someone else has just changed.
	conflictPause = 50 * time.Millisecond
)

// errDryRun ends a reconcile at its first change, since each step rests on the one before.
var errDryRun = errors.New("dry run")

type actuator struct {
	options
	runtime   *reconcile.Runtime
	core      corev1client.CoreV1Interface
	events    record.EventRecorder
	providers map[string]cloud.Provider

	clusters store[api.Cluster]
	machines store[api.Machine]
	sets     store[api.MachineSet]

	clusterView *reconcile.View[clusterSummary]
	machineView *reconcile.View[machineSummary]
	// unlabelledBySet has the Machines that their set's list would miss, by its UID.
	unlabelledBySet *reconcile.Index[machineSummary]
	nodesByID       *reconcile.Index[nodeSummary]

	pacer     pacer
	inventory inventory
	orphans   orphans
	remover   remover
	// approver is nil without --serving-certificates.
	approver *approver
}

// The views say whom to wake and where to look. Decisions rest on live reads.
type (
	clusterSummary struct {
		Spec api.ClusterSpec `json:"spec"`
	}
	machineSummary struct {
		Metadata struct {
			Namespace string                  `json:"namespace"`
			Labels    map[string]string       `json:"labels"`
			Owners    []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
		Spec struct {
			ProviderID string `json:"providerID"`
		} `json:"spec"`
		Status struct {
			Instance *api.Instance `json:"instance"`
		} `json:"status"`
	}
	nodeSummary struct {
		Spec struct {
			ProviderID string `json:"providerID"`
		} `json:"spec"`
	}
)

// New returns machine-actuator.
func New() reconcile.Service {
	a := &actuator{}
	return reconcile.Service{
		Name:    "machine-actuator",
		Summary: "Turns Machine objects into VMs that join the cluster, and removes them again.\nBefore you remove it, see: machine-actuator release --help",
		Flags: func(flags *pflag.FlagSet) {
			a.addFlags(flags)
			a.remover.addFlags(flags)
		},
		Setup: a.setup,
	}
}

func (a *actuator) setup(ctx context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	a.runtime = runtime
	if err := cmp.Or(a.validate(), a.remover.validate()); err != nil {
		return nil, err
	}
	providers, err := a.openProviders(ctx)
	if err != nil {
		return nil, err
	}
	config, err := a.runtime.RESTConfig()
	if err != nil {
		return nil, err
	}
	if a.core, err = corev1client.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	if a.remover.Client, err = removal.NewClient(config, a.runtime.DryRun()); err != nil {
		return nil, err
	}
	a.providers = a.instrument(providers)
	a.events = a.runtime.Recorder()
	a.clusters = newStore[api.Cluster](a, clusters, "Cluster", 0)
	a.machines = newStore[api.Machine](a, machines, "Machine", reconcile.CanCreate|reconcile.CanUpdate|reconcile.CanPatch|reconcile.CanDelete)
	a.sets = newStore[api.MachineSet](a, sets, api.KindSet, reconcile.CanPatch)
	for _, resource := range []event.Resource{clusters, machines, sets} {
		reconcile.Watch[struct{}](a.runtime, resource)
	}
	a.declareViews()
	if a.servingCertificates {
		if a.approver, err = a.newApprover(config); err != nil {
			return nil, err
		}
	}
	a.sweep.List = a.takeInventory
	a.runtime.Sweep(a.sweep)
	a.orphans.guard = a.runtime.NewGuard(orphansKey.Resource)
	a.runtime.GoAlways(a.followRemoval)
	a.runtime.Report(a.findings)
	a.runtime.ReadyWhen("installation", a.remover.ready)
	return a, nil
}

func (a *actuator) declareViews() {
	a.clusterView = reconcile.NewView[clusterSummary](a.runtime, clusters, nil).WakeAll()
	a.machineView = reconcile.NewView(a.runtime, machines, func(m *machineSummary) []reconcile.Key {
		if set := api.SetOf(m.Metadata.Owners); set != nil {
			return []reconcile.Key{{Resource: sets, Namespace: m.Metadata.Namespace, Name: set.Name}}
		}
		return nil
	})
	a.unlabelledBySet = a.machineView.Index(func(m *machineSummary) []string {
		if set := api.SetOf(m.Metadata.Owners); set != nil && m.Metadata.Labels[api.LabelSet] != set.Name {
			return []string{string(set.UID)}
		}
		return nil
	})
	machinesByID := a.machineView.Index(func(m *machineSummary) []string {
		if m.Status.Instance != nil {
			return []string{m.Status.Instance.ProviderID}
		}
		return nonEmpty(m.Spec.ProviderID)
	})
	a.nodesByID = reconcile.NewView(a.runtime, "nodes", func(node *nodeSummary) (keys []reconcile.Key) {
		found, _ := machinesByID.Find(node.Spec.ProviderID) // What is in a view has decoded before.
		for _, m := range found {
			keys = append(keys, m.Key)
		}
		return keys
	}).Index(func(node *nodeSummary) []string { return nonEmpty(node.Spec.ProviderID) })
}

func nonEmpty(term string) []string {
	if term == "" {
		return nil
	}
	return []string{term}
}

// Reconcile implements [reconcile.Reconciler].
func (a *actuator) Reconcile(ctx context.Context, key reconcile.Key) (err error) {
	switch key.Resource {
	case machines:
		err = a.syncMachine(ctx, key)
	case sets:
		err = a.syncSet(ctx, key)
	case clusters:
		err = a.syncCluster(ctx, key)
	case signingRequests:
		err = a.approver.sync(ctx, key)
	default:
		err = a.syncOrphans(ctx)
	}
	switch {
	case errors.Is(err, errDryRun):
		return nil
	case apierrors.IsConflict(err):
		return reconcile.After(conflictPause)
	}
	return err
}

// change makes a change outside the object's own status, and logs it.
func (a *actuator) change(ctx context.Context, what string, do func() error) error {
	if a.runtime.DryRun() {
		reconcile.Logger(ctx).Info("Would change", zap.String("action", what))
		return errDryRun
	}
	if err := do(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	reconcile.Logger(ctx).Info("Changed", zap.String("action", what))
	return nil
}
