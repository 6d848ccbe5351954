package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "explain KIND/NAME", Short: "Say why an object has or has not synced", Args: cobra.RangeArgs(1, 2),
		Example: "  switchyard explain node/worker-1\n  switchyard explain svc web -n shop",
	}
	b, namespace := newReporter(command, looking), addNamespaceFlag(command)
	services := command.Flags().StringSlice("service", nil, "`names` of the services to ask; unset means all but dry runs")
	completeFlag(command, "service", b.services())
	command.ValidArgsFunction = b.object(namespace)
	command.RunE = func(command *cobra.Command, args []string) error {
		ref, err := b.ref(args, *namespace)
		if err != nil {
			return err
		}
		return report(command, b, func(f *fleet.Fleet) (fleet.Explanation, error) {
			return f.Explain(command.Context(), ref, *services)
		}, describeExplanation)
	}
	return command
}

func describeExplanation(p *page, x fleet.Explanation) {
	state, version := string(x.State), "none"
	if x.Cause != "" {
		state += fmt.Sprintf(" (%s)", x.Cause)
	}
	if v := x.Published; v != nil {
		version = fmt.Sprintf("%s %s ago, resourceVersion %s, sequence %d, UID %s", v.Change, age(v.Observed), v.ResourceVersion, v.Sequence, v.UID)
	}
	p.table([][]string{{"Object:", x.Key.String()}, {"State:", state + ": " + x.Detail}, {"Last event:", version}, {"Partition:", strconv.Itoa(x.Partition)}})

	rows := [][]string{{"SERVICE", "KEY", "PARTITION", "OWNER", "RESULT", "ATTEMPTS", "NEXT RETRY", "LAST ERROR"}}
	var said, notes []string
	for _, use := range x.Services {
		live := true
		for _, key := range use.Keys {
			live = live && key.Live
			attempts := "" // The records count only those of a stuck key.
			if key.Live || key.Attempts > 0 {
				attempts = strconv.Itoa(key.Attempts)
			}
			rows = append(rows, []string{
				string(use.Service), key.Key.String(), strconv.Itoa(key.Partition), key.Owner,
				string(key.Phase), attempts, due(key.NextRetry), key.Error,
			})
		}
		switch {
		case use.State != fleet.Running && !live:
			notes = append(notes, fmt.Sprintf("%s is %s, so this is from the broker's records.", use.Service, use.State))
		case use.State != fleet.Running:
			notes = append(notes, fmt.Sprintf("%s is %s.", use.Service, use.State))
		case !live:
			notes = append(notes, fmt.Sprintf("%s: an owner did not answer, so this is from the broker's records.", use.Service))
		}
		if len(use.Unready) > 0 {
			notes = append(notes, fmt.Sprintf("%s is not ready: %s", use.Service, strings.Join(use.Unready, "; ")))
		}
		said = append(said, saidBy(use)...)
		if use.Note != "" {
			notes = append(notes, fmt.Sprintf("%s: %s.", use.Service, use.Note))
		}
	}
	if len(rows) > 1 {
		p.line("")
		p.table(rows)
	}
	p.notes(said)
	if len(x.Services) == 0 && x.Published != nil {
		notes = append(notes, "No service uses it.")
	}
	p.notes(notes)
}

// saidBy returns the lines of a service's reconciles, under what they come to.
func saidBy(use fleet.Use) (lines []string) {
	for _, note := range use.Notes() {
		lines = append(lines, fmt.Sprintf("  %s %s", noteMarks[note.Phase], note.Text))
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{fmt.Sprintf("%s: %s", use.Service, use.Result)}, lines...)
}

var noteMarks = map[protocol.Phase]string{protocol.Done: "+", protocol.Partial: "!", protocol.Ignored: "-"}
