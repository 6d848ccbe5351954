package release_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var (
	quotedOrComment = regexp.MustCompile(`(?m)'[^'\n]*'|"[^"\n]*"|(^|\s)#.*$`)
	redirection     = regexp.MustCompile(`\s>>? *[\w./-]+`)
	commandEnd      = regexp.MustCompile(`[\n;|&()]`)
	// launcher is what may stand before a program's name.
	launcher = regexp.MustCompile(`^\s*(\$ |\w+=\S* )*(go run \./(services|cmd)/|(\./)?bin/)?`)
	flagWord = regexp.MustCompile(`^\[?(--?[a-z][\w-]*)(=.*|\])?$`)
	makeRule = regexp.MustCompile(`(?m)^([a-z][a-z0-9/-]*):`)
)

// foreignFlags are other programs', which the manual names on their own.
var foreignFlags = []string{
	"--kube-annotation-prefix",             // flanneld
	"--stream", "--headers-only", "--wait", // nats
	"--values", "--take-ownership", // helm
	"--cgroup-root", "--runtime-cgroups", // kubelet
}

// commandLines returns the words of each simple command in a page's code.
func (p page) commandLines() (lines [][]string) {
	for _, code := range p.code() {
		code = quotedOrComment.ReplaceAllString(strings.ReplaceAll(code, "\\\n", " "), " ")
		for _, line := range commandEnd.Split(redirection.ReplaceAllString(code, ""), -1) {
			if words := strings.Fields(launcher.ReplaceAllString(line, "")); len(words) > 0 {
				lines = append(lines, words)
			}
		}
	}
	return lines
}

// meant returns the commands that a line's flags may belong to, or nil if it is another program's.
func (u usage) meant(words []string) []string {
	all := slices.Collect(maps.Keys(u))
	switch {
	case len(words) > 2 && u[strings.Join(words[:3], " ")] != nil:
		return []string{strings.Join(words[:3], " ")}
	case len(words) > 1 && u[words[0]+" "+words[1]] != nil:
		return []string{words[0] + " " + words[1]}
	case u[words[0]] != nil:
		return words[:1]
	case u["switchyard "+words[0]] != nil: // The CLI's page leaves out its name.
		return []string{"switchyard " + words[0]}
	case strings.HasPrefix(words[0], "--") && !slices.Contains(foreignFlags, words[0]):
		return all
	}
	return nil
}

func TestCommandsInTheManualExist(t *testing.T) {
	help, checked := readUsage(t, append([]string{"greeter", "sandbox"}, products...)...), 0
	for path, text := range readManual(t) {
		for _, words := range text.commandLines() {
			commands := help.meant(words)
			if len(words) > 1 && !strings.HasPrefix(words[1], "-") && (slices.Equal(commands, []string{"switchyard"}) || slices.Equal(commands, []string{"sandbox"})) {
				t.Errorf("%s: %s has no command %s", path, words[0], words[1])
			}
			for _, word := range words {
				name := first(flagWord, word)
				if name == "" || commands == nil {
					continue
				}
				if checked++; !slices.ContainsFunc(commands, func(command string) bool { return help.has(command, name) }) {
					t.Errorf("%s: there is no flag %s for %q", path, name, words)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no flags to check")
	}
}

func TestMakeTargetsInTheManualExist(t *testing.T) {
	makefile, err := os.ReadFile(inCheckout(t, "Makefile"))
	Must(t, err)
	targets, checked := captures(makeRule, string(makefile)), 0
	for path, text := range readManual(t) {
		for _, words := range text.commandLines() {
			for _, word := range words[1:] {
				if words[0] != "make" || strings.ContainsAny(word, "=") || strings.HasPrefix(word, "-") || strings.HasPrefix(word, "bin/") {
					continue
				}
				if checked++; !slices.Contains(targets, word) {
					t.Errorf("%s: the Makefile has no target %s", path, word)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no targets to check")
	}
}
