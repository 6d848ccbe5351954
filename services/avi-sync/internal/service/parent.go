package service

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// syncParent is the only writer of a shared parent. It derives the whole from
// all Ingresses, so there are no updates of several replicas to merge.
func (s *syncer) syncParent(ctx context.Context, key reconcile.Key) error {
	waits := s.waits.take(key) + 1
	secrets := s.openKeyring(key)
	defer secrets.close()
	routing := &model.Routing{}
	var served []*networkingv1.Ingress
	j := &job{key: key}
	j.want = func(config *model.Config, have []*avi.Stored) (_ model.Wanted, err error) {
		if served, err = s.cluster.ingressesOf(ctx, key, have); err != nil {
			return model.Wanted{}, err
		}
		if routing = config.RouteParent(key, served); !routing.Needed {
			return model.Wanted{}, s.awaitChildless(ctx, key, have, waits)
		}
		backends, err := s.cluster.backendsOf(ctx, routing)
		return config.Parent(routing, backends, secrets.read(ctx, routing.Secrets), have), err
	}
	j.mayRelease = func() error {
		if routing.Needed {
			return nil // Our own settings ask for another address.
		}
		return s.confirmUnneeded(ctx, key)
	}
	err := s.converge(ctx, j)
	for secrets.blame(err) {
		j.failures = 0
		err = s.converge(ctx, j)
	}

	// The Ingresses of other parents are here only for their rules about unnamed hosts.
	served = slices.DeleteFunc(served, func(ingress *networkingv1.Ingress) bool {
		return !slices.ContainsFunc(model.HostsOf(ingress), func(host string) bool { return s.Model.ParentOf(host) == key })
	})
	if recovered := s.events.warn(ctx, key, j.Warnings, err, refsOf(served)); err == nil && recovered {
		for _, about := range refsOf(served) {
			s.events.synced(about, "Avi has the shared parent "+key.Name)
		}
	}
	objects, _ := s.mirror.Objects(key)
	if old := addressesInUse(j.before); len(old) > 0 && !slices.Equal(old, addressesInUse(objects)) {
		for _, ingress := range served {
			err = cmp.Or(s.wake(ctx, rechecks, model.NameOfIngress(ingress)), err)
		}
	}
	if err == nil && s.Model.ParentOf(model.AnyHost) == key {
		err = s.wakeStatuses(ctx, j, routing.Ingresses, model.AnyHost)
	}
	if err == nil && secrets.needsPolling {
		return reconcile.After(secretPoll)
	}
	return err
}

// awaitChildless comes back later if hosts have yet to leave the parent.
func (s *syncer) awaitChildless(ctx context.Context, key reconcile.Key, have []*avi.Stored, waits int) error {
	for _, object := range have {
		if object.Kind() != avi.KindVirtualService || s.runtime.DryRun() {
			continue
		}
		children, err := s.avi.List(ctx, avi.KindVirtualService, url.Values{"refers_to": {string(avi.KindVirtualService) + ":" + object.UUID}})
		if err != nil {
			return err
		}
		if len(children) > 0 {
			s.waits.put(key, waits)
			return reconcile.After(patience.Delay(waits))
		}
	}
	return nil
}

// confirmUnneeded asks the API server, since a parent that is made again has another address.
func (s *syncer) confirmUnneeded(ctx context.Context, key reconcile.Key) error {
	classes, err := s.cluster.classes.live.List(ctx, "", "")
	if err != nil {
		return err
	}
	all, err := s.cluster.ingresses.live.List(ctx, "", "")
	if err != nil {
		return err
	}
	served := slices.DeleteFunc(all, func(i *networkingv1.Ingress) bool { return !s.Model.ServesIngress(i, classes) })
	if s.Model.RouteParent(key, served).Needed {
		return reconcile.After(streamLag)
	}
	return nil
}
