package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// firstVersion is the one that neither tells its version nor answers a roll call.
const firstVersion = "v0.1.0"

// Roll is what a group's replicas say of themselves.
type Roll struct {
	// Readiness has each replica that holds a lease or has answered.
	Readiness []Replica          `json:"readiness"`
	Findings  []protocol.Finding `json:"findings"`
	// Latency is nil if no change was done of late.
	Latency *Latency `json:"latency,omitempty"`

	oldest, oldestUnstuck time.Duration
	// idle counts the partitions that are held by a replica which does not work on them.
	idle int
}

// Replica is one process. If it is neither Ready nor Unready, it is too old to say.
type Replica struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Partitions int    `json:"partitions"`
	Ready      bool   `json:"ready"`
	// Unready holds the lines of its /readyz, and TargetFault that one of them which is about its target.
	Unready     []string `json:"unready,omitempty"`
	TargetFault string   `json:"targetFault,omitempty"`
}

// Latency is from the watcher seeing a change until it was done, over the latest changes.
type Latency struct {
	Median  Seconds `json:"medianSeconds"`
	P99     Seconds `json:"p99Seconds"`
	Changes int     `json:"changes"`
}

// reports are by replica.
type reports map[string]protocol.Report

// callRoll asks every process for its report. A group that only answers joins the rosters.
func (f *Fleet) callRoll(ctx context.Context) (map[stream.Group]reports, error) {
	heard := map[stream.Group]reports{}
	complete := func() bool {
		for group, roster := range f.rosters {
			for replica, version := range roster.Versions {
				if _, answered := heard[group][replica]; !answered && version != "" {
					return false
				}
			}
		}
		return true
	}
	err := stream.CallRoll(ctx, f.conn, answerLimit, func(group stream.Group, report protocol.Report) {
		if heard[group] == nil {
			heard[group] = reports{}
		}
		heard[group][report.Replica] = report
	}, complete)
	if err == nil && !complete() { // Whoever is silent may just have left.
		var now time.Time
		if now, err = f.conn.Now(ctx); err == nil {
			f.rosters, err = lease.Survey(ctx, f.conn, now)
		}
	}
	if err != nil {
		return nil, err
	}
	for group := range heard {
		f.answered[group] = true
		if _, listed := f.rosters[group]; !listed {
			f.rosters[group] = lease.Roster{}
		}
	}
	return heard, nil
}

func (f *Fleet) roll(group stream.Group, heard reports) Roll {
	roster, roll := f.rosters[group], Roll{Readiness: []Replica{}, Findings: []protocol.Finding{}}
	var latencies []time.Duration
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(roster.Live), maps.Keys(heard))))) {
		report, answered := heard[name]
		replica := Replica{Name: name, Version: cmp.Or(report.Version, roster.Versions[name], firstVersion), Ready: answered && len(report.Unready) == 0, Unready: condense(report.Unready)}
		if !answered && roster.Versions[name] != "" {
			replica.Unready = []string{"it holds a lease, and does not answer"}
		}
		for _, line := range report.Unready {
			if part, _, _ := strings.Cut(line, ": "); slices.Contains(report.Checks, part) {
				replica.TargetFault = line
			}
		}
		for _, owner := range roster.Owners {
			if owner == name {
				replica.Partitions++
			}
		}
		if answered && !replica.Ready {
			roll.idle += max(replica.Partitions-report.Working, 0)
		}
		for _, finding := range report.Findings {
			roll.add(finding)
		}
		roll.Readiness, latencies = append(roll.Readiness, replica), append(latencies, report.Latencies...)
		roll.oldest, roll.oldestUnstuck = max(roll.oldest, report.Oldest), max(roll.oldestUnstuck, report.OldestUnstuck)
	}
	if slices.Sort(latencies); len(latencies) > 0 {
		at := func(share float64) Seconds { return Seconds(latencies[int(share*float64(len(latencies)))].Seconds()) }
		roll.Latency = &Latency{Median: at(0.5), P99: at(0.99), Changes: len(latencies)}
	}
	return roll
}

// condense keeps the reason of only the first partition, since all tend to fail alike.
func condense(lines []string) []string {
	isOfPartition := func(line string) bool { return strings.HasPrefix(line, "partition ") }
	others := slices.DeleteFunc(slices.Clone(lines), isOfPartition)
	if more := len(lines) - len(others) - 1; more > 0 {
		return append(others, fmt.Sprintf("%s (and %d more of its partitions)", lines[slices.IndexFunc(lines, isOfPartition)], more))
	}
	return lines
}

func (r *Roll) add(finding protocol.Finding) {
	i := slices.IndexFunc(r.Findings, func(other protocol.Finding) bool { return other.Text == finding.Text })
	if i < 0 {
		r.Findings = append(r.Findings, finding)
		return
	}
	same := &r.Findings[i]
	same.Count, same.Examples = same.Count+finding.Count, slices.Compact(slices.Sorted(slices.Values(slices.Concat(same.Examples, finding.Examples))))
	if same.Examples = same.Examples[:min(len(same.Examples), protocol.MaxExamples)]; finding.Time.After(same.Time) {
		same.Time = finding.Time
	}
}

// Describe returns a finding as a sentence.
func Describe(finding protocol.Finding) string {
	text := finding.Text
	if len(finding.Examples) > 0 {
		text += ": " + strings.Join(finding.Examples, ", ")
	}
	switch more := finding.Count - len(finding.Examples); {
	case more > 0 && len(finding.Examples) > 0:
		text += fmt.Sprintf(" and %d more", more)
	case more > 0:
		text += fmt.Sprintf(": %d", more)
	}
	if !finding.Time.IsZero() {
		text += " " + duration.HumanDuration(max(time.Since(finding.Time), 0)) + " ago"
	}
	return text
}
