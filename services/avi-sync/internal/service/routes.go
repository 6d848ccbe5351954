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

// appliedRoutes spares a read of the VRF, until the next load, when a Node changes and its routes do not.
type appliedRoutes struct {
	routes []avi.Route
	load   time.Time
}

func (s *syncer) syncRoutes(ctx context.Context) error {
	if s.NoRoutes {
		return nil
	}
	config, load, err := s.open(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.cluster.nodes.all(ctx)
	var blocks []*model.BlockAffinity
	if err == nil && s.cluster.blocks != nil {
		blocks, err = s.cluster.blocks.all(ctx)
	}
	if err != nil {
		return err
	}
	routes, warnings := config.Routes(nodes, blocks)
	s.events.warn(ctx, routesKey, warnings, nil, nil)
	wanted := appliedRoutes{routes, load.Began}
	if !reflect.DeepEqual(s.appliedRoutes.take(routesKey), wanted) {
		if err := s.writeRoutes(ctx, config, routes); err != nil {
			return err
		}
	}
	s.appliedRoutes.put(routesKey, wanted)
	return nil
}

func (s *syncer) writeRoutes(ctx context.Context, config *model.Config, routes []avi.Route) error {
	for conflicts := 0; ; conflicts++ {
		vrf, err := s.avi.ReadVRF(ctx, config.Site)
		if err != nil {
			return err
		}
		table, changes, err := plan.Routes(routes, vrf.Routes, config.OwnsRoute)
		if err != nil || changes == 0 {
			return err
		}
		about := []zap.Field{zap.String("action", "update"), zap.String("kind", string(avi.KindVRF)), zap.String("name", config.VRF), zap.Int("routesChanged", changes)}
		if s.runtime.DryRun() {
			reconcile.Logger(ctx).Info("Would write to Avi", about...)
			return nil
		}
		switch err := s.avi.SetRoutes(ctx, vrf, table); {
		case err == nil:
			reconcile.Logger(ctx).Info("Wrote to Avi", about...)
			return nil
		case avi.Classify(err) != avi.Outdated || conflicts == maxConflicts:
			return fmt.Errorf("write the routes of VRF %s: %w", config.VRF, err)
		}
	}
}
