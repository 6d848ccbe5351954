package cli

import (
	"context"
	"errors"
	"log"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/demo"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/stack"
)

func demoCommand() *cobra.Command {
	var exit bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run everything in a temporary directory and show it at work",
		Args:  cobra.NoArgs,
		RunE: action(func(ctx context.Context, out *log.Logger) error {
			if exit {
				return playAndExit(ctx, out)
			}
			return playAndWait(ctx, out)
		}),
	}
	cmd.Flags().BoolVar(&exit, "exit", false, "stop after the scenes, with status 0 only if all of them passed")
	return cmd
}

func playAndExit(ctx context.Context, out *log.Logger) error {
	err := withStack(ctx, stack.Options{Progress: out}, func(s *stack.Stack) error {
		return demo.Play(ctx, s, out)
	})
	if err != nil && ctx.Err() != nil {
		// A script must not take this for a pass.
		return errors.New("interrupted before the last scene ended")
	}
	return err
}

func playAndWait(ctx context.Context, out *log.Logger) error {
	return withStack(ctx, stack.Options{Progress: out}, func(s *stack.Stack) error {
		if err := demo.Play(ctx, s, out); err != nil {
			return err
		}
		printRunning(out, s.Infra, s.AllReplicas())
		out.Print("\n" + demo.Hints)
		out.Printf("\nRead the archive:\n  git -C %s log --stat", shellescape.Quote(s.Archive))
		return stayUp(ctx, out, s)
	})
}
