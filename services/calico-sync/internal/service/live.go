package service

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/plan"
)

// live asks the API server, before what cannot be undone.
type live struct{ core rest.Interface }

// get returns nil if the API server says that there is no such object.
func (l live) get(ctx context.Context, resource, namespace, name string) ([]byte, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	result := l.core.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).Name(name).SetHeader("Accept", "application/json").Do(ctx)
	switch err := result.Error(); {
	case kube.IsGone(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("ask the API server about %s %s: %w", resource, name, err)
	}
	return result.Raw()
}

func (l live) nodeExists(ctx context.Context, name string) (bool, error) {
	node, err := l.get(ctx, "nodes", "", name)
	return node != nil, err
}

// leaks returns those of a host's addresses that their Pods do not use.
func (l live) leaks(ctx context.Context, allocations []calico.Allocation, node string) ([]calico.Allocation, error) {
	pods := map[[2]string]*plan.Pod{}
	for _, a := range allocations {
		if _, read := pods[[2]string{a.Namespace, a.Pod}]; read || a.Pod == "" {
			continue
		}
		var pod *plan.Pod
		data, err := l.get(ctx, "pods", a.Namespace, a.Pod)
		if err == nil && data != nil {
			err = json.Unmarshal(data, &pod)
		}
		if err != nil {
			return nil, err
		}
		pods[[2]string{a.Namespace, a.Pod}] = pod
	}
	return plan.Leaks(allocations, func(a calico.Allocation) bool { return plan.IsLeaked(a, node, pods[[2]string{a.Namespace, a.Pod}]) }), nil
}
