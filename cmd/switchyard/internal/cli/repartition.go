package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

func newRepartitionCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "repartition COUNT", Short: "Change the partition count, keeping history and deletes",
		Long: `Change the partition count, keeping history and deletes.

The services wait while the events are copied, and then carry on by themselves.
The watchers exit, and must be started again with the new --partitions.
If the command is interrupted, run it again.`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	b := newReporter(command, steering)
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait for the programs to let go of the stream")
	command.RunE = func(command *cobra.Command, args []string) error {
		count, err := strconv.Atoi(args[0])
		if err != nil || count < 1 || count > stream.MaxPartitions {
			return badUsage("the count is %q: use 1 to %d", args[0], stream.MaxPartitions)
		}
		if err := checkTimeout(*timeout); err != nil {
			return err
		}
		return b.connected(command.Context(), func(conn *stream.Conn) error {
			change, err := fleet.Repartition(command.Context(), conn, count, *timeout)
			if err != nil {
				return err
			}
			return show(command.OutOrStdout(), b.format, change, describeRepartition)
		})
	}
	return command
}

func describeRepartition(p *page, change fleet.Repartitioned) {
	if change.From == change.To {
		p.line("The partition count is %d already.", change.To)
		return
	}
	p.line("Changed the partition count from %d to %d.", change.From, change.To)
	p.line("Now start the watcher with --partitions=%d. Until then no change in the cluster is published.", change.To)
}
