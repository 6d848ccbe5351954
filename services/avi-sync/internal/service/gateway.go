package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/gateway"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// gatewayJob is one reconcile of a Gateway, which writes all of its Avi objects, its status and those of its ListenerSets.
type gatewayJob struct {
	*syncer
	job
	secrets *keyring

	// gateway is nil if there is none, and plan if it is not served.
	gateway *gatewayv1.Gateway
	plan    *gateway.Plan

	// Where Avi refuses an address or a host, that stays as it is, so that all else goes on. refusal is the first such error.
	keepsAddress bool
	heldHosts    []string
	refusal      error
}

func (s *syncer) syncGateway(ctx context.Context, key reconcile.Key) error {
	if ours, err := s.mayBeOurs(ctx, key); !ours {
		return err
	}
	g := &gatewayJob{syncer: s, job: job{key: key}, secrets: s.openKeyring(key)}
	defer g.secrets.close()
	g.want = func(have []*avi.Stored) (model.Wanted, error) { return g.wanted(ctx, have) }
	g.mayRelease = func() error { return g.prepareRelease(ctx) }
	err := s.converge(ctx, &g.job)
	for g.secrets.blame(err) || g.setAside(err) {
		g.failures = 0
		err = s.converge(ctx, &g.job)
	}
	if err = cmp.Or(err, g.refusal); g.plan == nil {
		if s.events.warn(ctx, key, nil, err, g.subjects()); g.gateway != nil {
			s.tellForeign(ctx, g.gateway)
		}
		return err
	}
	outcome := g.outcomeOf(err)
	err = cmp.Or(g.publish(ctx, outcome), err)
	s.tell(ctx, &g.job, g.subjects()...)
	tellFaults(ctx, gateway.FaultsOf(g.gateway))
	for _, set := range g.plan.Sets {
		tellFaults(about(ctx, gateway.Subject(gateway.KindListenerSet, set)), gateway.FaultsOfSet(set))
	}
	if recovered := s.events.warn(ctx, key, g.job.Warnings, err, g.subjects()); err == nil && (g.reshaped || recovered) {
		s.events.synced(g.plan.Frontend.Owner, "Avi serves it at "+join(outcome.Addresses))
	}
	if err == nil && g.secrets.needsPolling {
		return reconcile.After(secretPoll)
	}
	return err
}

// mayBeOurs spares the Gateways of other controllers a wait for Avi. A sweep finds any objects that they still have.
func (s *syncer) mayBeOurs(ctx context.Context, key reconcile.Key) (bool, error) {
	v := s.cluster.surveyGateways(ctx)
	gw := v.Gateway(types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
	objects, _ := s.mirror.Objects(key)
	ours := gw == nil || len(objects) > 0 || v.planner.Serves(gw, true)
	if !ours {
		s.tellForeign(ctx, gw)
	}
	return ours, v.err
}

func (s *syncer) tellForeign(ctx context.Context, gw *gatewayv1.Gateway) {
	reconcile.Ignored(ctx, s.Model.WhyNotGateway(gw.Namespace, string(gw.Spec.GatewayClassName)))
}

func (g *gatewayJob) subjects() []corev1.ObjectReference {
	if g.gateway == nil {
		return nil
	}
	return []corev1.ObjectReference{gateway.Subject(gateway.KindGateway, g.gateway)}
}

func (g *gatewayJob) wanted(ctx context.Context, have []*avi.Stored) (model.Wanted, error) {
	v := g.cluster.surveyGateways(ctx)
	g.gateway, g.plan = v.Gateway(types.NamespacedName{Namespace: g.key.Namespace, Name: g.key.Name}), nil
	if !v.planner.Serves(g.gateway, len(have) > 0) {
		return model.Wanted{}, v.err
	}
	g.secrets.begin()
	plan := v.planner.Plan(g.gateway, func(name types.NamespacedName) (model.KeyPair, bool) {
		pair := g.secrets.readOne(ctx, name)
		if pair.unread { // That is no reason to close a listener.
			v.err = cmp.Or(v.err, pair.Problem)
		}
		pair.InPlace = pair.Problem != nil && slices.ContainsFunc(have, func(object *avi.Stored) bool { return object.Metadata().Name == g.config.CertificateName(g.key, name) })
		return pair.KeyPair, pair.exists
	})
	backends, err := g.cluster.backendsOf(ctx, plan.Frontend.Services())
	if err := cmp.Or(v.err, err, g.checkAKO(publishedBy(g.gateway))); err != nil {
		return model.Wanted{}, err
	}
	unplaced := false
	if g.plan = plan; g.keepsAddress || !plan.MayHaveAddress() {
		plan.Frontend.Addresses = servingAddresses(have)
		unplaced = len(plan.Frontend.Addresses) == 0
	}
	wanted := g.config.Frontend(plan.Frontend, backends, plan.Secrets, have)
	if unplaced { // What was made before the address was refused stays, for the next try.
		wanted.Objects = slices.DeleteFunc(wanted.Objects, func(object avi.Object) bool {
			return !g.keepsAddress || slices.Index(avi.Kinds, object.Kind()) >= slices.Index(avi.Kinds, avi.KindVIP)
		})
	}
	wanted.Warnings = append(wanted.Warnings, plan.Warnings...)
	for _, prefix := range g.heldHosts {
		wanted.Objects = held(wanted.Objects, have, prefix)
	}
	return wanted, nil
}

// setAside reports whether the error is about something that can be left as it is.
func (g *gatewayJob) setAside(err error) bool {
	failed, ok := errors.AsType[*stepError](err)
	if !ok || g.plan == nil || failed.step.Want == nil {
		return false
	}
	if isAddressRefusal(err) && !g.keepsAddress {
		g.keepsAddress, g.refusal = true, cmp.Or(g.refusal, err)
		return true
	}
	for host := range g.plan.Frontend.Hosts {
		if prefix := g.config.HostName(g.key, host); strings.HasPrefix(failed.step.ID().Name, prefix) && avi.Classify(err) == avi.Invalid && !slices.Contains(g.heldHosts, prefix) {
			g.heldHosts, g.refusal = append(g.heldHosts, prefix), cmp.Or(g.refusal, err)
			return true
		}
	}
	return false
}

func isAddressRefusal(err error) bool {
	failed, ok := errors.AsType[*stepError](err)
	return ok && failed.step.Want != nil && failed.step.ChangesAddress() && avi.HasStatus(err, http.StatusBadRequest)
}

// held wants the objects whose names have the prefix as they are, but for the servers of pools: one that is no longer wanted may have lost its grant.
func held(want []avi.Object, have []*avi.Stored, prefix string) []avi.Object {
	stored := map[avi.ID]avi.Object{}
	for _, object := range have {
		if strings.HasPrefix(object.Metadata().Name, prefix) {
			stored[avi.IDOf(object)] = object.Object
		}
		if pool, ok := stored[avi.IDOf(object)].(*avi.Pool); ok {
			emptied := *pool
			emptied.Servers, stored[avi.IDOf(object)] = nil, &emptied
		}
	}
	want = slices.DeleteFunc(want, func(object avi.Object) bool {
		if id := avi.IDOf(object); id.Kind == avi.KindPool && stored[id] != nil {
			stored[id] = object
		}
		return strings.HasPrefix(object.Metadata().Name, prefix)
	})
	return slices.AppendSeq(want, maps.Values(stored))
}

// servingAddresses returns those of a Gateway, which has a VIP even while nothing listens there.
func servingAddresses(objects []*avi.Stored) []netip.Addr {
	if used := addressesInUse(objects); len(used) > 0 {
		return used
	}
	return addressesOf(objects)
}
