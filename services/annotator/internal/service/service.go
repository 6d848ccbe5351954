// Package service is the annotator as a Switchyard service.
package service

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

// component names the annotator in managed fields and in Events.
const component = "switchyard-annotator"

// New returns the annotator.
func New() reconcile.Service {
	o := &options{}
	return reconcile.Service{
		Name:    "annotator",
		Summary: "Copies each Node's addresses into the annotations that tell flannel what to advertise.\nTo make flanneld wait for that, see: annotator wait --help",
		Flags:   o.addFlags,
		Setup:   o.setup,
	}
}

func (o *options) setup(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	policy, err := o.policy()
	if err != nil {
		return nil, err
	}
	config, err := runtime.RESTConfig()
	if err != nil {
		return nil, err
	}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	peers, err := newPeers(config, policy.Prefix)
	if err != nil {
		return nil, err
	}
	return &reconciler{
		peers:   peers,
		runtime: runtime,
		policy:  policy,
		nodes:   reconcile.Watch[corev1.Node](runtime, "nodes"),
		writer:  newWriter(client.Nodes(), runtime.Metrics()),
		// Events about cluster-scoped objects belong in the default namespace.
		announcer: newAnnouncer(client.Events(metav1.NamespaceDefault), runtime.Metrics()),
		pending:   newPendingRestarts(runtime),
	}, nil
}
