package service

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/plan"
)

// routesKey stands for all routes, since they are one field of one object.
var routesKey = reconcile.Key{Resource: "routes.avi", Name: "pods"}

// Each change of a Node asks for all routes to be derived, so after that the key rests for many times as long.
const (
	restFactor = 20
	maxRest    = 5 * time.Second
)

// appliedRoutes spares a read of the VRF, until the next load, when a Node changes and its routes do not.
type appliedRoutes struct {
	routes []avi.Route
	load   time.Time
}

func (s *syncer) syncRoutes(ctx context.Context) error {
	if s.NoRoutes {
		reconcile.Ignored(ctx, "static routes are turned off")
		return nil
	}
	if rest := time.Until(s.restsUntil.get(routesKey)); rest > 0 {
		return reconcile.After(rest)
	}
	config, load, err := s.open(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	nodes, err := s.cluster.nodes.all(ctx)
	if err != nil {
		return err
	}
	networks, err := s.cluster.podNetworks(ctx)
	if err != nil {
		return err
	}
	routes, warnings := config.Routes(nodes, networks)
	rest := min(restFactor*time.Since(began), maxRest)
	s.events.warn(ctx, routesKey, warnings, nil, nil)
	wanted := appliedRoutes{routes, load.Began}
	if !reflect.DeepEqual(s.appliedRoutes.take(routesKey), wanted) {
		if err := s.writeRoutes(ctx, config, routes); err != nil {
			return err
		}
	}
	reconcile.Synced(ctx, fmt.Sprintf("VRF %s: %d routes to pod networks", config.VRF, len(routes)))
	s.appliedRoutes.put(routesKey, wanted)
	s.restsUntil.put(routesKey, time.Now().Add(rest))
	return nil
}

func (s *syncer) writeRoutes(ctx context.Context, config *model.Config, routes []avi.Route) error {
	for conflicts := 0; ; conflicts++ {
		vrf, err := s.avi.ReadVRF(ctx, config.Site)
		if err != nil {
			return err
		}
		table, leftOut, changes, err := plan.Routes(routes, vrf.Routes, config.Limits.Routes, config.OwnsRoute)
		if err != nil {
			return err
		}
		about := []zap.Field{zap.String("action", "update"), zap.String("kind", string(avi.KindVRF)), zap.String("name", config.VRF), zap.Int("routesChanged", changes)}
		switch {
		case changes == 0:
		case s.runtime.DryRun():
			reconcile.Logger(ctx).Info("Would write to Avi", about...)
		default:
			if err := s.avi.SetRoutes(ctx, vrf, table); err != nil && avi.Classify(err) == avi.Outdated && conflicts < maxConflicts {
				continue
			} else if err != nil {
				return fmt.Errorf("write the routes of VRF %s: %w", config.VRF, err)
			}
			reconcile.Logger(ctx).Info("Wrote to Avi", about...)
		}
		if len(leftOut) > 0 {
			return reconcile.Permanent(fmt.Errorf("VRF %s may have %d routes, so %d pod networks have none, the first being that of the Node at %s", config.VRF, config.Limits.Routes, len(leftOut), leftOut[0].NextHop.Addr))
		}
		return nil
	}
}
