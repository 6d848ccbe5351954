package service

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// streamLag is how long to wait when the API server shows that the stream is
// behind. The event that is on its way normally ends the wait.
const streamLag = 30 * time.Second

func (s *syncer) syncService(ctx context.Context, key reconcile.Key) error {
	object, err := s.services.Get(key)
	// Releasing asks the API server first.
	if err != nil || (object.State == reconcile.Unknown && !object.Deleted) {
		return err
	}
	var service *corev1.Service
	if object.State == reconcile.Present {
		service = object.Value
	}
	served := service != nil && s.Model.Serves(service)
	j := &job{key: key, mayRelease: func() error { return s.prepareRelease(ctx, key, service, served) }}
	j.want = func(have []*avi.Stored) (_ model.Wanted, err error) {
		if served {
			served, err = s.needsOwnVIP(ctx, service, have)
		}
		if !served || err != nil {
			return model.Wanted{}, err
		}
		backend, err := s.cluster.backendOf(ctx, service)
		if err := cmp.Or(err, s.checkAKO(model.PublishedFor(service))); err != nil {
			return model.Wanted{}, err
		}
		return j.config.Service(backend), nil
	}
	err = s.converge(ctx, j)
	if !served {
		s.events.warn(ctx, key, nil, nil, nil)
		if service != nil && !s.Model.Serves(service) {
			reconcile.Ignored(ctx, s.Model.WhyNot(service))
		}
		return err
	}

	// Even after a failed step, the status says where the Service is served now.
	objects, _ := s.mirror.Objects(key)
	addresses, published := addressesInUse(objects), false
	if j.before != nil && (err == nil || j.reshaped || len(addresses) > 0) {
		var failed error
		published, failed = s.publishService(ctx, service, objects)
		err = cmp.Or(failed, err)
	}
	subject := model.ServiceRef(service)
	s.tell(ctx, j, subject)
	if recovered := s.events.warn(ctx, key, j.Warnings, err, []corev1.ObjectReference{subject}); err == nil && (j.reshaped || published || recovered) {
		s.events.synced(subject, "Avi serves it at "+join(addresses))
	}
	return err
}

// prepareRelease confirms that the Service, or its absence, is as the stream
// says. If it is no longer served, its status is cleared before the address
// goes, because afterwards nothing shows that the address was ours.
func (s *syncer) prepareRelease(ctx context.Context, key reconcile.Key, believed *corev1.Service, served bool) error {
	live, err := s.cluster.services.live.Get(ctx, key.Namespace, key.Name)
	switch {
	case err != nil, live == nil && believed == nil:
		return err
	case live == nil, believed == nil, !equality.Semantic.DeepEqual(live.Spec, believed.Spec), !maps.Equal(live.Annotations, believed.Annotations):
		return reconcile.After(streamLag)
	}
	if objects, _ := s.mirror.Objects(key); !served && isPublishedAt(live, addressesOf(objects)) {
		_, err = s.publishService(ctx, live, nil)
	}
	return err
}

func addressesOf(objects []*avi.Stored) (addresses []netip.Addr) {
	for _, object := range objects {
		if vip, ok := object.Object.(*avi.VIP); ok {
			addresses = append(addresses, vip.Addresses()...)
		}
	}
	return addresses
}

// addressesInUse returns those of the VIPs that the virtual services among the objects use.
func addressesInUse(objects []*avi.Stored) []netip.Addr {
	used := map[avi.ID]bool{}
	for _, object := range objects {
		if vs, ok := object.Object.(*avi.VirtualService); ok {
			used[avi.ID{Kind: avi.KindVIP, Tenant: vs.Tenant.Name, Name: vs.VIP.Name}] = true
		}
	}
	return addressesOf(slices.DeleteFunc(slices.Clone(objects), func(object *avi.Stored) bool { return !used[avi.IDOf(object)] }))
}
