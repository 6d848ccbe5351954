package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// patience spaces the looks at what another key has yet to do.
var patience = backoff.Policy{First: 100 * time.Millisecond, Max: 15 * time.Second}

// remindAt is the look after which a missing parent is told of its host, in case its replica thinks that another namespace holds it.
const remindAt = 3

func (s *syncer) syncHost(ctx context.Context, key reconcile.Key) error {
	routing := &model.Routing{}
	var (
		places     model.Record
		missing    []reconcile.Key
		lacksOffer bool
	)
	j := &job{key: key}
	j.want = func([]*avi.Stored) (_ model.Wanted, err error) {
		if j.failures > 0 {
			if err := s.rereadParents(ctx, j.config, places); err != nil {
				return model.Wanted{}, err
			}
		}
		v := s.survey(ctx, j.config, key)
		routing = v.planner.RouteHost(key.Name)
		places, missing = v.feasiblePlaces()
		if err := v.check(); err != nil {
			return model.Wanted{}, err
		}
		if err := s.checkAKO(routing.Published()); err != nil {
			return model.Wanted{}, err
		}
		lacksOffer = v.lacksOffer
		backends, err := s.cluster.backendsOf(ctx, routing.Services())
		return j.config.Host(routing, places, backends), err
	}
	j.mayRelease = func() error {
		v := s.liveSurvey(ctx, j.config, key)
		if passesThrough := v.planner.Places(key.Name).At(key).Name != ""; v.check() == nil && passesThrough && places.At(key).Name == "" {
			return reconcile.After(streamLag)
		}
		return v.check()
	}
	err := s.converge(ctx, j)
	s.tell(ctx, j, refsOf(routing.Ingresses)...)
	recovered := s.events.warn(ctx, key, j.Warnings, err, refsOf(routing.Ingresses))
	if err := cmp.Or(s.announce(ctx, j, model.NamesOf(routing.Refused), func(before, after model.Record) []reconcile.Key {
		return s.concernedBy(j, before, after)
	}), err); err != nil {
		if lacksOffer && j.Invalid != nil {
			return j.Invalid // Unlike a permanent error, this is tried again.
		}
		return err
	}
	if len(missing) > 0 {
		return s.awaitParents(ctx, key, missing)
	}
	s.waits.take(key)
	s.reportSynced(j, routing.Ingresses, recovered)
	if lacksOffer {
		return reconcile.After(offerLife)
	}
	return nil
}

// feasiblePlaces returns where the host can be now, and the parents that it still needs.
func (v *survey) feasiblePlaces() (places model.Record, missing []reconcile.Key) {
	for _, place := range v.planner.Places(v.key.Name) {
		if parent := place.Parent; parent == v.key || v.runtime.DryRun() || v.Record(v.key).At(parent).Live || v.Record(parent).At(parent).Live {
			places = append(places, place)
		} else {
			v.Rely(parent)
			missing = append(missing, parent)
		}
	}
	if len(missing) > 0 {
		places = v.planner.Interim(v.key.Name, places)
	}
	return places, missing
}

// rereadParents shows whether a write failed because one has gone.
func (s *syncer) rereadParents(ctx context.Context, config *model.Config, places model.Record) error {
	names := map[reconcile.Key][]string{}
	for _, place := range places {
		if _, owned := s.runtime.OwnedSince(place.Parent); !owned {
			names[place.Parent] = []string{config.NameOf(place.Parent)}
		}
	}
	return s.mirror.Glimpse(ctx, names)
}

func (s *syncer) awaitParents(ctx context.Context, key reconcile.Key, missing []reconcile.Key) error {
	waits := s.waits.get(key) + 1
	if waits == remindAt {
		if err := s.recheck(ctx, missing...); err != nil {
			return err
		}
	}
	s.waits.put(key, waits)
	s.doubts.put(key, time.Now())
	return reconcile.After(patience.Delay(waits))
}

// concernedBy returns the parents and hosts whose plans a change of a host's record may alter.
func (s *syncer) concernedBy(j *job, before, after model.Record) (keys []reconcile.Key) {
	for _, place := range slices.Concat(before, after) {
		// A parent expects a new host of its own namespace.
		if expected := len(before) == 0 && place.Parent == j.config.Home(place.Holder); !expected {
			keys = append(keys, place.Parent)
		}
	}
	return append(keys, s.cluster.hostsUnder(j.key.Name)...)
}

// reportSynced tells of a write only those of a host's Ingresses that changed.
func (s *syncer) reportSynced(j *job, served []*networkingv1.Ingress, recovered bool) {
	last, generations := s.generations.take(j.key), map[types.UID]int64{}
	for _, ingress := range served {
		if generations[ingress.UID] = ingress.Generation; recovered || (j.reshaped && last[ingress.UID] != ingress.Generation) {
			s.events.synced(model.IngressRef(ingress), "Avi has the rules of host "+j.key.Name)
		}
	}
	if len(served) > 0 {
		s.generations.put(j.key, generations)
	}
}

func refsOf(all []*networkingv1.Ingress) (refs []corev1.ObjectReference) {
	for _, ingress := range all {
		refs = append(refs, model.IngressRef(ingress))
	}
	return refs
}
