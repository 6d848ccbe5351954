package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

// inventory is the last list of this cluster's VMs. It is all that idle Machines cost a provider.
type inventory struct {
	mu       sync.Mutex
	listings map[plan.Place]listing
}

// listing must not be changed.
type listing struct {
	began time.Time
	vms   map[string]*cloud.Instance
}

func (i *inventory) load() map[plan.Place]listing {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.listings
}

// takeInventory returns no keys: an orphan is a VM and not a Machine, so it has its own rules.
func (a *actuator) takeInventory(ctx context.Context) ([]reconcile.Key, error) {
	places, err := a.places()
	if err != nil {
		return nil, err
	}
	listings := map[plan.Place]listing{}
	for place := range places {
		provider := a.providers[place.Provider]
		if provider == nil {
			continue
		}
		l := listing{began: time.Now(), vms: map[string]*cloud.Instance{}}
		var vms []*cloud.Instance
		if place.Location, err = provider.Pin(ctx, place.Location); err == nil {
			if _, listed := listings[place]; listed {
				continue
			}
			vms, err = provider.List(ctx, place.Location, plan.LabelInstallation, a.runtime.ClusterID())
		}
		if err != nil { // One Cluster's wrong project must not blind the sweep to the others.
			reconcile.Logger(ctx).Warn("Could not list VMs", zap.String("provider", place.Provider), zap.String("project", place.Project), zap.String("zone", place.Zone), zap.Error(err))
			continue
		}
		for _, vm := range vms {
			l.vms[vm.Name] = vm
		}
		listings[place] = l
	}
	a.inventory.mu.Lock()
	a.inventory.listings = listings
	a.inventory.mu.Unlock()
	a.runtime.Notice(orphansKey)
	return nil, nil
}

// places returns those of Clusters and Machines, and those that had VMs the last time.
func (a *actuator) places() (map[plan.Place]bool, error) {
	places := map[plan.Place]bool{}
	clusters, clustersErr := a.clusterView.List()
	for _, cluster := range clusters {
		places[plan.PlaceOf(&api.Cluster{Spec: cluster.Value.Spec}, "")] = true
	}
	machines, machinesErr := a.machineView.List()
	for _, m := range machines {
		if instance := m.Value.Status.Instance; instance != nil {
			place, _ := plan.Locate(instance)
			places[place] = true
		}
	}
	for place, l := range a.inventory.load() {
		places[place] = places[place] || len(l.vms) > 0
	}
	maps.DeleteFunc(places, func(_ plan.Place, wanted bool) bool { return !wanted })
	return places, errors.Join(clustersErr, machinesErr)
}

// checkInstance asks about a VM only if the last list disagrees with the status.
func (p *pass) checkInstance(ctx context.Context) error {
	instance := p.status.Instance
	place, _ := plan.Locate(instance)
	l, infrastructure := p.inventory.load()[place], p.get(api.InfrastructureReady)
	if listed := l.vms[instance.Name] != nil; l.began.After(infrastructure.LastTransitionTime.Add(time.Second)) && listed != (infrastructure.Status == yes) {
		switch vm, err := p.lookUp(ctx); {
		case err != nil:
			return err
		case vm != nil:
			p.set(api.InfrastructureReady, yes, api.Ready, "")
		default:
			p.set(api.InfrastructureReady, no, reasonInstanceGone, "VM "+instance.Name+" no longer exists, and is not made again: delete the Machine")
		}
	}
	if now := p.get(api.InfrastructureReady); slices.Contains(failures, now.Reason) {
		return reconcile.Permanent(errors.New(now.Message))
	}
	return nil
}
