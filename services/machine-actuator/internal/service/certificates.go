package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

const (
	signingRequests event.Resource = "certificatesigningrequests.certificates.k8s.io"

	// requestLife is how long a kubelet waits for an answer before it asks anew.
	requestLife = 15 * time.Minute
)

// approver answers kubelets' requests for serving certificates.
type approver struct {
	*actuator
	requests *reconcile.Source[certificatesv1.CertificateSigningRequest]
	client   certificatesclient.CertificateSigningRequestInterface
	byVM     *reconcile.Index[machineSummary]
}

func (a *actuator) newApprover(config *rest.Config) (*approver, error) {
	client, err := certificatesclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	byVM := a.machineView.Index(func(m *machineSummary) []string {
		if m.Status.Instance == nil {
			return nil
		}
		return []string{m.Status.Instance.Name}
	})
	return &approver{a, reconcile.Watch[certificatesv1.CertificateSigningRequest](a.runtime, signingRequests), client.CertificateSigningRequests(), byVM}, nil
}

func (a *approver) sync(ctx context.Context, key reconcile.Key) error {
	found, err := a.requests.Get(key)
	if found.State != reconcile.Present {
		return err
	}
	if plan.Requester(found.Value) == "" {
		reconcile.Ignored(ctx, "it is not a kubelet's request for a serving certificate, or it has its answer")
		return nil
	}
	// The stream's copy may have an older resourceVersion, which the answer must match.
	csr, err := a.client.Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil || plan.Requester(csr) == "" {
		return kube.IgnoreGone(err)
	}
	m, err := a.machineOf(ctx, plan.Requester(csr))
	switch {
	case err != nil:
		return err
	case m == nil && time.Since(csr.CreationTimestamp.Time) < requestLife: // Its Node may be about to be linked.
		return reconcile.After(pollDelay(csr.CreationTimestamp))
	case m == nil:
		reconcile.Ignored(ctx, "its Node is no Machine's")
		return nil
	}
	// The kubelet writes the Node's addresses, so only the provider's prove anything.
	vm, _, err := a.findVM(ctx, m.UID, m.Status.Instance)
	if vm == nil {
		reconcile.Partial(ctx, "its Machine's VM was not found, so it is not answered")
		return err
	}
	answer := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "MachineChecked", Message: "The names and addresses are those of VM " + vm.Name,
	}
	if err := plan.CheckServingRequest(csr.Spec, vm.DNSNames, slices.Concat(vm.InternalIPs, vm.ExternalIPs)); err != nil {
		answer.Type, answer.Message = certificatesv1.CertificateDenied, err.Error()
	}
	csr.Status.Conditions = append(csr.Status.Conditions, answer)
	return a.change(ctx, fmt.Sprintf("mark the certificate request %s as %s", csr.Name, answer.Type), func() error {
		_, err := a.client.UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
		if err == nil && answer.Type == certificatesv1.CertificateDenied {
			a.events.Event(referenceTo(m, "Machine"), corev1.EventTypeWarning, "ServingCertificateDenied", answer.Message)
		}
		return kube.IgnoreGone(err)
	})
}

// machineOf returns the live Machine whose VM and Node both have the name, or nil.
func (a *approver) machineOf(ctx context.Context, name string) (*api.Machine, error) {
	found, err := a.byVM.Find(name)
	if len(found) != 1 {
		return nil, err
	}
	m, err := a.machines.Get(ctx, found[0].Key.Namespace, found[0].Key.Name)
	if m == nil || m.Status.Instance == nil || m.Status.Instance.Name != name || m.Status.NodeRef == nil || m.Status.NodeRef.Name != name {
		return nil, err
	}
	return m, nil
}
