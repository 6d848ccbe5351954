package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/stack"
)

func upCommand() *cobra.Command {
	var opts stack.Options
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the infrastructure, every service and the sample objects",
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if opts.Replicas < 1 {
				return fmt.Errorf("--replicas must be at least 1, not %d", opts.Replicas)
			}
			return nil
		},
		RunE: action(func(ctx context.Context, out *log.Logger) error {
			opts.Progress = out
			return withStack(ctx, opts, func(s *stack.Stack) error {
				printRunning(out, s.Infra, s.AllReplicas())
				return stayUp(ctx, out, s)
			})
		}),
	}
	cmd.Flags().StringVar(&opts.Dir, "dir", "", "directory for the env file, data and logs (default: a temporary one, removed on exit)")
	cmd.Flags().IntVar(&opts.Replicas, "replicas", stack.DefaultReplicas, "replicas of each consumer; the watcher always has two")
	return cmd
}

// stayUp serves the web view until ctx ends.
func stayUp(ctx context.Context, out *log.Logger, s *stack.Stack) error {
	address, err := s.ServeUI(ctx)
	if err != nil {
		return err
	}
	out.Printf("\nWatch it all in a browser:\n  %s", address)
	out.Print(stopHint)
	return s.Wait(ctx)
}

// withStack runs everything for as long as use does. With no directory in opts,
// it makes a temporary one and removes it afterwards.
func withStack(ctx context.Context, opts stack.Options, use func(*stack.Stack) error) (err error) {
	if opts.Dir == "" {
		if opts.Dir, err = os.MkdirTemp("", "switchyard-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(opts.Dir)) }()
	}
	opts.Progress.Printf("Starting the sandbox in %s", opts.Dir)
	s, err := stack.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer s.Stop()
	defer opts.Progress.Print("\nStopping the sandbox")
	return use(s)
}
