package reconcile

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/command"
	"github.com/switchyard-k8s/switchyard/internal/engine"
)

// Service describes a program.
type Service struct {
	// Name names the program's cursors, leases and metrics, so replicas share
	// work by sharing it. It is up to 40 lower-case letters, digits and dashes.
	Name string
	// Summary opens the program's --help.
	Summary string
	// Flags, if it is set, adds the service's own flags. Each gets an
	// environment variable: --some-name reads SWITCHYARD_SOME_NAME.
	Flags func(*pflag.FlagSet)
	// Setup runs once, after the flags are parsed. Its error ends the program
	// as a bad setting, so it should name the flag, and Setup should not depend
	// on any other system being up. The context ends when shutdown begins.
	Setup func(context.Context, *Runtime) (Reconciler, error)
}

// Main runs the service until SIGINT or SIGTERM, hands its partitions over, and
// exits: with 2 for a bad setting, 1 for a failure, and otherwise 0.
func Main(service Service) {
	command.Main(command.Service{
		Name: service.Name, Summary: service.Summary, Flags: service.Flags,
		Setup: func(ctx context.Context, e *engine.Engine) (command.Reconciler, error) {
			return service.Setup(ctx, (*Runtime)(e))
		},
	})
}
