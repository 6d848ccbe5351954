package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// maxReason keeps the lease table, which every replica reads often, small.
const maxReason = 256

// newOrder returns a command whose one argument is a service.
func newOrder(use, short string) (*cobra.Command, *broker) {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	b := newReporter(command, steering)
	command.ValidArgsFunction = b.oneService(cobra.NoFileCompletions)
	return command, b
}

// steer prints what act did, and what keeps the service from following at once.
func steer(command *cobra.Command, b *broker, act func(context.Context, *fleet.Fleet) (fleet.Outcome, error), describe func(*page, fleet.Outcome)) error {
	return report(command, b, func(f *fleet.Fleet) (fleet.Outcome, error) { return act(command.Context(), f) }, func(p *page, o fleet.Outcome) {
		if describe(p, o); o.Changed && o.Deferred != "" {
			p.line("%s is %s, and will do so when it runs again.", o.Service, o.Deferred)
		}
	})
}

func newPauseCommand() *cobra.Command {
	command, b := newOrder("pause SERVICE", "Stop a service's work until it is resumed, and wait for what is running to end")
	reason := command.Flags().String("reason", "", "`text` for status to show")
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait for running work; the pause stays in force after that")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(*reason) > maxReason {
			return badUsage("--reason is too long: use up to %d bytes", maxReason)
		}
		if err := checkTimeout(*timeout); err != nil {
			return err
		}
		return steer(command, b, func(ctx context.Context, f *fleet.Fleet) (fleet.Outcome, error) {
			return f.Pause(ctx, args[0], *reason, *timeout)
		}, func(p *page, o fleet.Outcome) {
			p.line("%s is paused, and its work has ended.", o.Service)
			for _, replica := range o.Evicted {
				p.line("%s was silent and has lost its lease. If it is only frozen, it may finish the calls that it was in.", replica)
			}
		})
	}
	return command
}

func newResumeCommand() *cobra.Command {
	command, b := newOrder("resume SERVICE", "Let a paused service catch up and work on")
	command.RunE = func(command *cobra.Command, args []string) error {
		return steer(command, b, func(ctx context.Context, f *fleet.Fleet) (fleet.Outcome, error) {
			return f.Resume(ctx, args[0])
		}, func(p *page, o fleet.Outcome) {
			if o.Changed {
				p.line("Asked %s to resume and catch up.", o.Service)
			} else {
				p.line("%s was not paused.", o.Service)
			}
		})
	}
	return command
}

func newResyncCommand() *cobra.Command {
	command, b := newOrder("resync SERVICE|watcher", "Have a service reconcile every key and sweep, or the watcher list everything again")
	command.ValidArgsFunction = b.oneService(cobra.NoFileCompletions, string(stream.WatcherGroup))
	command.RunE = func(command *cobra.Command, args []string) error {
		return steer(command, b, func(ctx context.Context, f *fleet.Fleet) (fleet.Outcome, error) {
			return f.Resync(ctx, args[0])
		}, func(p *page, o fleet.Outcome) { p.line("Asked %s to resync.", o.Service) })
	}
	return command
}

func newRetryCommand() *cobra.Command {
	command, b := newOrder("retry SERVICE [KIND/NAME]", "Have a service try one object, or all of its stuck keys, now")
	namespace := addNamespaceFlag(command)
	command.Args, command.ValidArgsFunction = cobra.RangeArgs(1, 3), b.oneService(b.object(namespace))
	command.Example = "  switchyard retry avi-sync\n  switchyard retry avi-sync svc/web -n shop"
	command.RunE = func(command *cobra.Command, args []string) error {
		var object *fleet.Ref
		if len(args) > 1 {
			ref, err := b.ref(args[1:], *namespace)
			if err != nil {
				return err
			}
			object = &ref
		} else if *namespace != "" {
			return badUsage("--namespace needs an object")
		}
		return steer(command, b, func(ctx context.Context, f *fleet.Fleet) (fleet.Outcome, error) {
			return f.Retry(ctx, args[0], object)
		}, func(p *page, o fleet.Outcome) {
			for _, key := range o.Keys {
				p.line("Asked %s to retry %s.", o.Service, key)
			}
			if !o.Changed {
				p.line("%s has no stuck keys.", o.Service)
			}
		})
	}
	return command
}

func newReplayCommand() *cobra.Command {
	command, b := newOrder("replay SERVICE --since DURATION|TIME", "Have a service reconcile again every object that has changed since some point")
	command.Example = "  switchyard replay archiver --since 2h\n  switchyard replay archiver --since 2026-01-31T09:00:00Z\n  switchyard replay archiver --sequence 1"
	since := command.Flags().String("since", "", "a `duration` back from now, or a time")
	sequence := command.Flags().Uint64("sequence", 0, "the first `sequence` to replay, in place of --since")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		start := fleet.Start{Sequence: *sequence}
		if (*since == "") == (*sequence == 0) {
			return badUsage("give either --since, or --sequence of at least 1")
		}
		if *since != "" {
			if start, err = fleet.ParseSince(*since); err != nil {
				return err
			}
		}
		return steer(command, b, func(ctx context.Context, f *fleet.Fleet) (fleet.Outcome, error) {
			return f.Replay(ctx, args[0], start)
		}, func(p *page, o fleet.Outcome) {
			if o.Changed {
				p.line("Asked %s to replay from sequence %d.", o.Service, o.Sequence)
			} else {
				p.line("Nothing has changed since then.")
			}
		})
	}
	return command
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return badUsage("--timeout is %v: it must be positive", timeout)
	}
	return nil
}

func badUsage(format string, args ...any) error {
	return &app.SettingError{Message: fmt.Sprintf(format, args...)}
}
