package service

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// needsOwnVIP is true of one that asks to share only if it has its own already, and would be left with none.
func (s *syncer) needsOwnVIP(ctx context.Context, service *corev1.Service, have []*avi.Stored) (bool, error) {
	key, shares := model.SharedVIPOf(service)
	if !shares || len(addressesInUse(have)) == 0 {
		return !shares, nil
	}
	sharing, err := s.cluster.servicesSharing(ctx, key)
	return model.StaysApart(service, sharing), err
}

// syncSharedVIP writes the objects, and the statuses, of the Services that share an address.
func (s *syncer) syncSharedVIP(ctx context.Context, key reconcile.Key) error {
	var sharing, members []*corev1.Service
	j := &job{key: key}
	j.want = func(have []*avi.Stored) (_ model.Wanted, err error) {
		if sharing, err = s.cluster.servicesSharing(ctx, key); err != nil {
			return model.Wanted{}, err
		}
		backends := make([]model.Backend, len(sharing))
		for i, service := range sharing {
			backends[i], err = s.cluster.backendOf(ctx, service)
			if err := cmp.Or(err, s.checkAKO(model.PublishedFor(service))); err != nil {
				return model.Wanted{}, err
			}
		}
		wanted, admitted := j.config.SharedVIP(key, backends, func(service *corev1.Service) bool { return isPublishedAt(service, addressesOf(have)) })
		members = admitted
		return wanted, nil
	}
	j.mayRelease = func() error {
		live, err := s.cluster.services.live.List(ctx, key.Namespace, "")
		switch {
		case err != nil:
			return err
		case len(s.cluster.sharing(key, live)) != len(sharing):
			return reconcile.After(streamLag)
		}
		return s.dismiss(ctx, j, members)
	}
	err := s.converge(ctx, j)

	var subjects, changed []corev1.ObjectReference
	objects, _ := s.mirror.Objects(key)
	if err == nil {
		err = s.dismiss(ctx, j, members)
	}
	for _, service := range members {
		subjects = append(subjects, model.ServiceRef(service))
		if err != nil && !isNamingError(err) {
			continue
		}
		published, failed := s.publishService(ctx, service, objects)
		if err = cmp.Or(failed, err); published {
			changed = append(changed, model.ServiceRef(service))
		}
	}
	if s.tell(ctx, j, subjects...); s.events.warn(ctx, key, j.Warnings, err, subjects) {
		changed = subjects
	}
	for _, about := range changed {
		s.events.synced(about, "Avi serves it at "+join(addressesInUse(objects)))
	}
	return err
}

// dismiss takes a shared address out of the statuses of the Services that no longer have it.
func (s *syncer) dismiss(ctx context.Context, j *job, members []*corev1.Service) error {
	for _, service := range s.cluster.servicesAt(j.key.Namespace, addressesOf(j.before)) {
		if !slices.ContainsFunc(members, func(member *corev1.Service) bool { return member.Name == service.Name }) {
			if _, err := s.publishService(ctx, service, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
