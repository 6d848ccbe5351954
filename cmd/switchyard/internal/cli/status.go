package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status [SERVICE...]", Short: "Show whether the watcher and each service are ready and up to date, and what is wrong"}
	b := newReporter(command, looking)
	check := command.Flags().Bool("check", false, "exit with 1 if there is a problem for which an alert fires")
	command.ValidArgsFunction = b.services()
	command.RunE = func(command *cobra.Command, args []string) error {
		status, err := withFleet(command.Context(), b, func(f *fleet.Fleet) (fleet.Status, error) { return f.Status(command.Context(), args) })
		if err == nil {
			err = show(command.OutOrStdout(), b.format, status, describeStatus)
		}
		if err == nil && *check && !status.Healthy {
			return fmt.Errorf("not healthy: %s", strings.Join(status.Problems, "; "))
		}
		return err
	}
	return command
}

func describeStatus(p *page, status fleet.Status) {
	w, freshness := status.Watcher, "has not reported"
	if w.HeartbeatAge != nil {
		if freshness = "stale"; w.Fresh {
			freshness = "fresh"
		}
		freshness += fmt.Sprintf(", heartbeat %s ago", age(time.Now().Add(-time.Duration(*w.HeartbeatAge*float64(time.Second)))))
	}
	head := [][]string{
		{"Watcher:", fmt.Sprintf("%s, %d of %d resources synced", freshness, w.Synced, w.Resources)},
		{"Active:", fmt.Sprintf("%s (%d running)", cmp.Or(w.Active, "none"), w.Replicas)},
		{"Stream:", fmt.Sprintf("at sequence %d, of cluster %s", status.Sequence, status.Cluster)},
	}
	if w.Held > 0 {
		head = append(head, []string{"Held:", fmt.Sprintf("%d deletes, by the watcher", w.Held)})
	}
	services := [][]string{{"SERVICE", "STATE", "REPLICAS", "PARTITIONS", "BACKLOG", "STUCK", "HELD", "BEHIND"}}
	replicas := append([][]string{{"SERVICE", "REPLICA", "VERSION", "OWNS", "READY"}}, replicaRows(stream.WatcherGroup, w.Roll)...)
	var notes []string
	for _, s := range status.Services {
		services = append(services, []string{
			string(s.Name), string(s.State), strconv.Itoa(len(s.Readiness)), fmt.Sprintf("%d/%d", s.Owned, status.Partitions),
			strconv.Itoa(s.Backlog), strconv.Itoa(s.Stuck), strconv.Itoa(s.Held), duration.HumanDuration(s.Behind.Duration()),
		})
		replicas = append(replicas, replicaRows(s.Name, s.Roll)...)
		if s.Name == fleet.Archiver {
			head = append(head, []string{"Archive:", s.Freshness()})
		}
		if s.Pause.InForce() {
			notes = append(notes, fmt.Sprintf("%s was paused %s ago: %s", s.Name, age(s.Pause.Since), cmp.Or(s.Pause.Reason, "no reason given")))
		}
		for _, finding := range s.Findings {
			if finding.Alert == "" {
				notes = append(notes, fmt.Sprintf("%s: %s", s.Name, fleet.Describe(finding)))
			}
		}
	}
	p.table(head)
	for _, rows := range [][][]string{services, replicas} {
		p.line("")
		p.table(rows)
	}
	p.notes(notes)
	var problems []string
	for _, problem := range status.Problems {
		problems = append(problems, "Problem: "+problem)
	}
	p.notes(problems)
}

func replicaRows(group stream.Group, roll fleet.Roll) (rows [][]string) {
	for _, r := range roll.Readiness {
		ready := "unknown"
		if r.Ready {
			ready = "yes"
		} else if len(r.Unready) > 0 {
			ready = "no: " + strings.Join(r.Unready, "; ")
		}
		rows = append(rows, []string{string(group), r.Name, r.Version, strconv.Itoa(r.Partitions), ready})
	}
	return rows
}
