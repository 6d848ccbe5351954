package release_test

import (
	stdflag "flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var update = stdflag.Bool("update", false, "write the manual's page of flags")

const flagsIntro = `# Flags

<!-- make generate writes this page from the programs' help. -->

A flag beats its variable. Every command has ` + "`--help`, and every program `--version`.\n"

// section is a table of the flags that all of its commands have alike.
type section struct {
	title    string
	commands []string
}

// sectionsOf puts what commands share before what is each one's own.
func sectionsOf(help usage) []section {
	consumers := []string{"annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator"}
	commands := slices.DeleteFunc(slices.Sorted(maps.Keys(help)), func(command string) bool { return strings.HasPrefix(command, "switchyard completion") })
	having := func(prefix, name string) []string {
		return slices.DeleteFunc(slices.Clone(commands), func(command string) bool {
			return !help.has(command, name) || !strings.HasPrefix(command, prefix)
		})
	}
	sections := []section{
		{"The watcher and every service", append([]string{"watcher"}, consumers...)},
		{"Every service", consumers},
		{"Commands that read an archive", having("archiver ", "--git-url")},
		{"Commands that ask the broker", having("switchyard ", "--nats-url")},
	}
	for _, command := range commands {
		sections = append(sections, section{command, []string{command}})
	}
	return sections
}

func code(words ...string) string {
	if words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" }); len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func (f flag) row() string {
	escaped := strings.NewReplacer("*", `\*`, "|", `\|`, "<", "&lt;", "$", `\$`, "_", `\_`).Replace(f.meaning)
	return fmt.Sprintf("| %s | %s | %s | %s |\n", code(f.short, f.name), code(f.variables...), code(strings.Trim(f.byDefault, "[]")), escaped)
}

func flagsPage(help usage) string {
	// rows holds those of each command that no table has yet, and tabled links to those that have its others.
	rows, tabled := map[string][]string{}, map[string][]string{}
	for command, flags := range help {
		for _, f := range flags {
			if f.name != "--help" && f.name != "--version" {
				rows[command] = append(rows[command], f.row())
			}
		}
	}
	page := flagsIntro
	for _, s := range sectionsOf(help) {
		own := slices.DeleteFunc(slices.Clone(rows[s.commands[0]]), func(row string) bool {
			return slices.ContainsFunc(s.commands, func(command string) bool { return !slices.Contains(rows[command], row) })
		})
		if len(own) == 0 {
			continue
		}
		page += "\n## " + s.title + "\n\n"
		if len(s.commands) > 1 {
			page += "These are for " + code(s.commands...) + ".\n\n"
		} else if links := tabled[s.title]; len(links) > 0 {
			page += "It also takes those of " + strings.Join(links, " and of ") + ".\n\n"
		}
		page += "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n" + strings.Join(own, "")
		for _, command := range s.commands {
			rows[command] = slices.DeleteFunc(rows[command], func(row string) bool { return slices.Contains(own, row) })
			tabled[command] = append(tabled[command], fmt.Sprintf("[%s](#%s)", strings.ToLower(s.title), anchor(s.title)))
		}
	}
	return page
}

func TestFlagsPageIsGenerated(t *testing.T) {
	path, want := inCheckout(t, "docs", "reference", "flags.md"), flagsPage(readUsage(t, products...))
	if *update {
		Must(t, os.WriteFile(path, []byte(want), 0o600))
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s differs from the programs' help: run make generate (%v)", path, err)
	}
}
