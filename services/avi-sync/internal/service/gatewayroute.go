package service

import (
	"context"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/gateway"
)

// routeView has the routes of one kind.
type routeView interface {
	knownRoutes(term string) []*gateway.Route
	findRoutes(ctx context.Context, parent gateway.Ref) ([]*gateway.Route, error)
	// syncStatus is the only writer of our entries in a route's status, whichever replicas serve its Gateways.
	syncStatus(*gatewaySurvey, reconcile.Key) error
}

type routesOfKind[T any] struct {
	*filed[T]
	read func(*T) *gateway.Route
}

func viewRoutes[T any](runtime *reconcile.Runtime, g *gatewayViews, plural event.Resource, name gatewayv1.Kind, read func(*T) *gateway.Route) {
	kind := gatewayKind[T](plural, name)
	wakes := func(object *T) []reconcile.Key { return g.wakeRoute(kind.Resource, read(object)) }
	g.routes[kind.Resource] = routesOfKind[T]{read: read, filed: newFiled(runtime, kind, readAndReport, wakes, func(object *T) []string {
		route := read(object)
		return termsOf(route.GetNamespace(), append(route.Parents(), route.Backends()...)...)
	})}
}

func (r routesOfKind[T]) readAll(objects []*T) (routes []*gateway.Route) {
	for _, object := range objects {
		routes = append(routes, r.read(object))
	}
	return routes
}

func (r routesOfKind[T]) knownRoutes(term string) []*gateway.Route { return r.readAll(r.known(term)) }

func (r routesOfKind[T]) findRoutes(ctx context.Context, parent gateway.Ref) ([]*gateway.Route, error) {
	found, err := r.find(ctx, parent.Namespace, parent.String())
	return r.readAll(found), err
}

func (r routesOfKind[T]) syncStatus(v *gatewaySurvey, key reconcile.Key) error {
	object, err := r.get(v.ctx, key.Namespace, key.Name)
	if err != nil || object == nil {
		return err
	}
	verdict := v.planner.Judge(r.read(object))
	if v.err != nil {
		return v.err
	}
	attached, faults := verdict.Review()
	if tellFaults(v.ctx, faults); len(attached) > 0 {
		reconcile.Synced(v.ctx, "it is attached to "+strings.Join(attached, ", "))
	} else if len(faults) == 0 {
		reconcile.Ignored(v.ctx, "none of its parents is served by avi-sync")
	}
	return r.setStatus(v.ctx, object, func(object *T) { verdict.SetStatus(r.read(object)) })
}
