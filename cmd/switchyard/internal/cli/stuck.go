package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
)

func newStuckCommand() *cobra.Command {
	command := &cobra.Command{Use: "stuck [SERVICE...]", Short: "List the keys that have failed five times in a row, or permanently"}
	b := newReporter(command, looking)
	command.ValidArgsFunction = b.services()
	command.RunE = func(command *cobra.Command, args []string) error {
		return report(command, b, func(f *fleet.Fleet) ([]fleet.StuckKey, error) { return f.Stuck(command.Context(), args) }, describeStuck)
	}
	return command
}

func describeStuck(p *page, keys []fleet.StuckKey) {
	if len(keys) == 0 {
		p.line("Nothing is stuck.")
		return
	}
	rows := [][]string{{"SERVICE", "KEY", "AGE", "ATTEMPTS", "NEXT RETRY", "ERROR"}}
	for _, k := range keys {
		if k.Permanent {
			k.Error = "(permanent) " + k.Error
		}
		rows = append(rows, []string{string(k.Service), k.Key.String(), age(k.Since), strconv.Itoa(k.Attempts), due(k.NextRetry), k.Error})
	}
	p.table(rows)
}
