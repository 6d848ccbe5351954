package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

func newDeletesCommand() *cobra.Command {
	command := &cobra.Command{Use: "deletes [SERVICE|watcher...]", Short: "List the deletes that are held as implausible, and release them"}
	command.Example = "  switchyard deletes\n  switchyard deletes archiver --release"
	b := newReporter(command, looking)
	release := command.Flags().Bool("release", false, "after listing them, ask whether they may go ahead")
	yes := command.Flags().Bool("yes", false, "with --release: do not ask")
	command.ValidArgsFunction = b.oneService(cobra.NoFileCompletions, string(stream.WatcherGroup))
	command.RunE = func(command *cobra.Command, args []string) error {
		if *yes && !*release {
			return badUsage("--yes needs --release")
		}
		if *release {
			b.users = steering
		}
		ctx, messages := command.Context(), command.ErrOrStderr()
		_, err := withFleet(ctx, b, func(f *fleet.Fleet) ([]fleet.HeldDelete, error) {
			held, err := f.HeldDeletes(ctx, args)
			if err == nil {
				err = show(command.OutOrStdout(), b.format, held, describeDeletes)
			}
			if err != nil || !*release || len(held) == 0 {
				return held, err
			}
			if !*yes && !confirm(command, fmt.Sprintf("Release these %d deletes?", len(held))) {
				return held, errors.New("nothing was released: answer y, or pass --yes")
			}
			if err = f.Release(ctx, held); err == nil {
				_, _ = fmt.Fprintf(messages, "Released %d deletes.\n", len(held))
			}
			return held, err
		})
		return err
	}
	return command
}

func confirm(command *cobra.Command, question string) bool {
	_, _ = fmt.Fprint(command.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-command.Context().Done():
		return false
	}
}

func describeDeletes(p *page, held []fleet.HeldDelete) {
	if len(held) == 0 {
		p.line("No delete is held.")
		return
	}
	rows := [][]string{{"HELD BY", "KEY", "AGE"}}
	for _, d := range held {
		rows = append(rows, []string{string(d.Holder), d.Key.String(), age(d.Since)})
	}
	p.table(rows)
}
