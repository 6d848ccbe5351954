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

// syncParent is the only writer of a parent. It derives the whole from all
// Ingresses, so there are no updates of several replicas to merge.
func (s *syncer) syncParent(ctx context.Context, key reconcile.Key) error {
	waits := s.waits.take(key) + 1
	secrets := s.openKeyring(key)
	defer secrets.close()
	routing, lacksOffer := &model.ParentRouting{}, false
	j := &job{key: key}
	j.want = func(have []*avi.Stored) (model.Wanted, error) {
		v := s.survey(ctx, j.config, key)
		routing = v.planner.RouteParent(key)
		if err := v.check(); err != nil {
			return model.Wanted{}, err
		}
		if err := s.checkParentOfAKO(routing); err != nil {
			return model.Wanted{}, err
		}
		lacksOffer = v.lacksOffer
		if s.cluster.setWatchful(key, routing.Watchful && routing.Needed) {
			s.runtime.Notice(key) // Something may have changed just before.
		}
		if !routing.Needed {
			return model.Wanted{}, s.awaitChildless(ctx, key, have, waits)
		}
		backends, err := s.cluster.backendsOf(ctx, routing.Services())
		return j.config.Parent(routing, backends, secrets.read(ctx, routing.Secrets), have), err
	}
	j.mayRelease = func() error {
		if routing.Needed {
			return nil // Our own settings ask for another address.
		}
		v := s.liveSurvey(ctx, j.config, key)
		if v.planner.RouteParent(key).Needed && v.check() == nil {
			return reconcile.After(streamLag)
		}
		return v.check()
	}
	err := s.converge(ctx, j)
	for secrets.blame(err) {
		j.failures = 0
		err = s.converge(ctx, j)
	}

	served := routing.Served()
	s.tell(ctx, j, refsOf(served)...)
	if recovered := s.events.warn(ctx, key, j.Warnings, err, refsOf(served)); err == nil && recovered {
		for _, about := range refsOf(served) {
			s.events.synced(about, "Avi has the parent "+key.Name)
		}
	}
	err = cmp.Or(s.announceAddress(ctx, j, routing, served), s.announce(ctx, j, model.NamesOf(routing.Refused), func(before, after model.Record) (keys []reconcile.Key) {
		// An Ingress's unnamed hosts may be moving between this parent and its home.
		for _, name := range slices.Concat(before.At(key).Ingresses, after.At(key).Ingresses) {
			keys = append(keys, j.config.Home(name.Namespace))
		}
		return keys
	}), err)
	if err == nil && (secrets.needsPolling || lacksOffer) {
		return reconcile.After(secretPoll)
	}
	return err
}

// announceAddress calls the hosts that wait for a new parent, and the Ingresses of one whose address has changed.
func (s *syncer) announceAddress(ctx context.Context, j *job, routing *model.ParentRouting, served []*networkingv1.Ingress) error {
	objects, _ := s.mirror.Objects(j.key)
	old := addressesInUse(j.before)
	if j.before == nil || slices.Equal(old, addressesInUse(objects)) {
		return nil
	}
	if len(old) == 0 {
		for _, child := range routing.Children {
			s.runtime.Notice(child.Key)
		}
		return nil
	}
	var keys []reconcile.Key
	for _, name := range model.NamesOf(served) {
		keys = append(keys, ingressKey(name))
	}
	return s.recheck(ctx, keys...)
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

// isInUse reports whether a parent has hosts, or an Ingress that exists. No object wakes one that is nobody's home.
func (s *syncer) isInUse(parent reconcile.Key) bool {
	objects, _ := s.mirror.Known(parent)
	for _, name := range markedIn(objects) {
		if ingress, _ := s.cluster.ingresses.Get(name.Namespace, name.Name); ingress.State != reconcile.Absent {
			return true
		}
	}
	return len(s.mirror.Children(parent)) > 0
}
