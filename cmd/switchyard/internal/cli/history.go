package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
)

func newHistoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "history KIND/NAME", Short: "Show how an object changed, even if it is deleted", Args: cobra.RangeArgs(1, 2),
		Example: "  switchyard history ingress/storefront -n shop",
	}
	b, namespace := newReporter(command, looking), addNamespaceFlag(command)
	command.ValidArgsFunction = b.object(namespace)
	command.RunE = func(command *cobra.Command, args []string) error {
		ref, err := b.ref(args, *namespace)
		if err != nil {
			return err
		}
		return report(command, b, func(f *fleet.Fleet) (fleet.History, error) { return f.History(command.Context(), ref) }, describeHistory)
	}
	return command
}

func describeHistory(p *page, history fleet.History) {
	p.line("%s", history.Key)
	for _, write := range history.Earlier {
		p.line("")
		p.line("=== %s resourceVersion %s, which the stream no longer has", write.Observed.Format(time.RFC3339), write.ResourceVersion)
		p.line("%s", describeWrite(write))
	}
	for _, v := range history.Versions {
		p.line("")
		p.line("=== %s %s, resourceVersion %s, sequence %d", v.Observed.Format(time.RFC3339), v.Change, v.ResourceVersion, v.Sequence)
		for _, write := range v.Writes {
			p.line("%s", describeWrite(write))
		}
		if v.TooLarge {
			p.line("(too large for the broker)")
		}
		for line := range strings.Lines(v.Diff) {
			p.line("%s", strings.TrimSuffix(line, "\n"))
		}
	}
}

func describeWrite(write event.Write) string {
	if write.Action == event.Found {
		return "Author: unknown (it was there when the watcher began to follow it)"
	}
	return fmt.Sprintf("Author: %s (%s)", write.Author, write.Action)
}
