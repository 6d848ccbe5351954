package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// maxPoolLines keeps what is remembered of a Gateway with a thousand routes small.
const maxPoolLines = 5

// about returns a context whose lines concern the object.
func about(ctx context.Context, object corev1.ObjectReference) context.Context {
	// That is the plural of every kind that we serve.
	plural := strings.ToLower(object.Kind) + "s"
	if strings.HasSuffix(object.Kind, "s") {
		plural = strings.ToLower(object.Kind) + "es"
	}
	return reconcile.About(ctx, reconcile.Key{Resource: event.NewResource(object.GroupVersionKind().Group, plural), Namespace: object.Namespace, Name: object.Name})
}

// tell says to each of the subjects what the job's key has in Avi.
func (s *syncer) tell(ctx context.Context, j *job, subjects ...corev1.ObjectReference) {
	objects, _ := s.mirror.Objects(j.key)
	var lines []string
	if addresses := addressesInUse(objects); len(addresses) > 0 {
		lines = append(lines, "Avi serves it at "+join(addresses))
	}
	pools := slices.DeleteFunc(slices.Clone(objects), func(object *avi.Stored) bool { return object.Kind() != avi.KindPool })
	slices.SortFunc(pools, func(a, b *avi.Stored) int { return cmp.Compare(a.Metadata().Name, b.Metadata().Name) })
	for _, object := range pools[:min(len(pools), maxPoolLines)] {
		if pool, ok := object.Object.(*avi.Pool); ok {
			lines = append(lines, fmt.Sprintf("pool %s: %d servers", model.Label(pool.Name, objects), len(pool.Servers)))
		}
	}
	if len(pools) > maxPoolLines {
		lines = append(lines, fmt.Sprintf("and %d more pools", len(pools)-maxPoolLines))
	}
	for _, subject := range subjects {
		for _, line := range lines {
			reconcile.Synced(about(ctx, subject), line)
		}
	}
	// Their own keys ignore them, unless they are load balancers too.
	for _, backend := range model.ServicesOf(j.Targets) {
		for _, line := range lines[:min(len(lines), 1)] {
			reconcile.Synced(about(ctx, corev1.ObjectReference{Kind: "Service", Namespace: backend.Namespace, Name: backend.Name}), line)
		}
	}
}

func tellFaults(ctx context.Context, faults []string) {
	for _, fault := range faults {
		reconcile.Partial(ctx, fault)
	}
}
