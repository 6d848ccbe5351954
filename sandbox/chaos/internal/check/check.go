// Package check judges what a fault campaign recorded. It imports only the
// standard library, so that it cannot share a mistake with the services.
package check

import (
	"fmt"
	"maps"
	"slices"
)

// Rule names what a finding breaks.
type Rule string

// The rules.
const (
	Diverged    Rule = "not converged"
	Leftover    Rule = "missed delete"
	Overlap     Rule = "key ran in two places"
	Stale       Rule = "stale write"
	Dropped     Rule = "failing key not listed"
	LiveDeleted Rule = "live thing deleted"
	Noisy       Rule = "not quiet"
	Leaked      Rule = "secret in clear"
	Doubled     Rule = "VM doubled"
	Undrained   Rule = "VM deleted under a Pod"
	Interrupted Rule = "request failed"
	Unhealthy   Rule = "unhealthy"
)

// Finding is one breach of a rule.
type Finding struct {
	Rule   Rule
	Detail string
}

// Found describes a breach.
func Found(rule Rule, format string, args ...any) Finding {
	return Finding{rule, fmt.Sprintf(format, args...)}
}

func (f Finding) String() string { return string(f.Rule) + ": " + f.Detail }

// Unversioned is the version of a thing that shows only that its object exists.
const Unversioned = 0

// Versions holds, by the name of an object, which version of it something shows.
type Versions map[string]int

// Compare finds where a target differs from what the cluster asks for.
func Compare(target string, got, want Versions) (findings []Finding) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if version, exists := got[name]; !exists {
			findings = append(findings, Found(Diverged, "%s lacks %s", target, name))
		} else if version != want[name] {
			findings = append(findings, Found(Diverged, "%s has version %d of %s, want %d", target, version, name, want[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if _, wanted := want[name]; !wanted {
			findings = append(findings, Found(Leftover, "%s still has %s", target, name))
		}
	}
	return findings
}

// VM is one that was ever created, and the name and the UID of its Machine.
type VM struct{ Name, Machine, UID string }

// Doubles finds the Machines that got more VMs than the workload's replacements explain.
func Doubles(created []VM, ops []Op) (findings []Finding) {
	asked, last := map[string]int{}, map[string]string{}
	for _, op := range ops {
		if op.Replaces {
			asked[op.Name]++
		}
	}
	for _, vm := range created {
		if earlier, exists := last[vm.UID]; exists {
			if asked[vm.Machine]--; asked[vm.Machine] < 0 {
				findings = append(findings, Found(Doubled, "the Machine %s got %s and then %s", vm.Machine, earlier, vm.Name))
			}
		}
		last[vm.UID] = vm.Name
	}
	return findings
}
