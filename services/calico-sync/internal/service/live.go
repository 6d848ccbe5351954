package service

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/plan"
)

// live asks the API server, before what cannot be undone.
type live struct{ core rest.Interface }

// fetch returns nil if the API server says that there is no such object.
func fetch[T any](ctx context.Context, l live, resource event.Resource, namespace, name string) (*T, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	return kube.Reader[T]{Client: l.core, Resource: resource, Version: "v1"}.Get(ctx, namespace, name)
}

func (l live) nodeExists(ctx context.Context, name string) (bool, error) {
	node, err := fetch[struct{}](ctx, l, "nodes", "", name)
	return node != nil, err
}

// leaks returns those of a host's addresses that their Pods do not use.
func (l live) leaks(ctx context.Context, allocations []calico.Allocation, node string) ([]calico.Allocation, error) {
	pods := map[[2]string]*plan.Pod{}
	for _, a := range allocations {
		if _, read := pods[[2]string{a.Namespace, a.Pod}]; read || a.Pod == "" {
			continue
		}
		pod, err := fetch[plan.Pod](ctx, l, "pods", a.Namespace, a.Pod)
		if err != nil {
			return nil, err
		}
		pods[[2]string{a.Namespace, a.Pod}] = pod
	}
	return plan.Leaks(allocations, func(a calico.Allocation) bool { return plan.IsLeaked(a, node, pods[[2]string{a.Namespace, a.Pod}]) }), nil
}
