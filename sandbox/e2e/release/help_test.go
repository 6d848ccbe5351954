// Package release_test checks what a release promises: its public surface, its manual and its installation.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// products are the programs of a release.
var products = []string{"annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator", "switchyard", "watcher"}

var (
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?`)
	variable    = regexp.MustCompile(`\[\$(\w+)\]`)
	defaultNote = regexp.MustCompile(`\(default "?(.*?)"?\)$`)
	subcommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
)

// inCheckout returns the path of one of the checkout's files.
func inCheckout(t *testing.T, path ...string) string {
	t.Helper()
	root, err := checkout.Root()
	Must(t, err)
	return filepath.Join(append([]string{root}, path...)...)
}

// output runs a program with no variables but those given, and fails the test if it does.
func output(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env, command.Stderr = dir, append([]string{}, env...), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

// buildEnv has the Makefile's settings, so that its build cache serves, and none of a make that runs us.
func buildEnv(more ...string) []string {
	return append(append(os.Environ(), "CGO_ENABLED=0", "MAKEFLAGS="), more...)
}

func first(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// flag is what --help says of one.
type flag struct {
	name, short, byDefault, meaning string
	variables                       []string
	takesValue                      bool
}

// usage holds the visible flags of commands such as "watcher" and "archiver restore".
type usage map[string][]flag

// readUsage asks the programs in bin/, and their subcommands, for help.
func readUsage(t *testing.T, programs ...string) usage {
	t.Helper()
	all := usage{}
	for len(programs) > 0 {
		command := programs[0]
		help := helpOf(t, command)
		all[command], programs = parseFlags(help), programs[1:]
		for line := range strings.Lines(first(subcommands, help)) {
			programs = append(programs, command+" "+strings.Fields(line)[0])
		}
		switch command {
		case "annotator":
			programs = append(programs, "annotator wait")
		case "avi-sync":
			programs = append(programs, "avi-sync takeover")
		case "archiver":
			programs = append(programs, "archiver restore", "archiver undelete", "archiver log", "archiver diff", "archiver verify")
		case "machine-actuator":
			programs = append(programs, "machine-actuator release")
		}
	}
	return all
}

func helpOf(t *testing.T, command string) string {
	t.Helper()
	words := strings.Fields(command)
	return output(t, "", nil, inCheckout(t, "bin", words[0]), append(words[1:], "--help")...)
}

func parseFlags(help string) (flags []flag) {
	starts := flagLine.FindAllStringIndex(help, -1)
	for i, start := range starts {
		entry, _, _ := strings.Cut(help[start[0]:], "\n\n")
		if i+1 < len(starts) {
			entry = help[start[0]:starts[i+1][0]]
		}
		head, text := flagLine.FindStringSubmatch(entry), strings.Join(strings.Fields(entry), " ")
		f := flag{name: head[2], short: head[1], takesValue: head[3] != "", byDefault: first(defaultNote, text)}
		described := strings.Join(strings.Fields(strings.TrimPrefix(entry, head[0])), " ")
		f.meaning = strings.TrimSpace(variable.ReplaceAllString(defaultNote.ReplaceAllString(described, ""), ""))
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			f.variables = append(f.variables, match[1])
		}
		flags = append(flags, f)
	}
	return flags
}

// has takes a long or a short name, with its dashes.
func (u usage) has(command, name string) bool {
	return slices.ContainsFunc(u[command], func(f flag) bool { return f.name == name || f.short == name })
}
