// Package builtin runs those of our own services that stand in for another
// tool, which takes more say over the process than package reconcile offers.
package builtin

import (
	"context"

	"github.com/switchyard-k8s/switchyard/internal/command"
	"github.com/switchyard-k8s/switchyard/internal/engine"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// Service is a [reconcile.Service] with hooks.
type Service struct {
	reconcile.Service
	command.Hooks
}

// Main is [reconcile.Main].
func Main(service Service) {
	command.Main(command.Service{
		Name: service.Name, Summary: service.Summary, Flags: service.Flags, Hooks: service.Hooks,
		Setup: func(ctx context.Context, e *engine.Engine) (command.Reconciler, error) {
			return service.Setup(ctx, (*reconcile.Runtime)(e))
		},
	})
}
