package release_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const commonPage = "docs/operations.md"

var consumers = []string{"annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator"}

// tabled gives, for each flag table of a page in turn, the commands that it describes.
var tabled = map[string][][]string{
	commonPage:                 {append([]string{"watcher"}, consumers...), consumers},
	"docs/watcher.md":          {{"watcher"}},
	"docs/annotator.md":        {{"annotator"}},
	"docs/archiver.md":         {{"archiver"}},
	"docs/restore.md":          {{"archiver restore", "archiver undelete"}},
	"docs/history.md":          {{"archiver log", "archiver diff"}, {"archiver verify"}},
	"docs/cli.md":              {{"switchyard status"}, {"switchyard changes"}},
	"docs/avi-sync.md":         {{"avi-sync"}},
	"docs/calico-sync.md":      {{"calico-sync"}},
	"docs/machine-actuator.md": {{"machine-actuator"}},
	"docs/security.md":         {{"switchyard credentials"}},
}

var (
	flagTable = regexp.MustCompile(`(?m)^(\| Flag \|.*\n(?:\|.*\n)+)`)
	flagSpan  = regexp.MustCompile("`(--?[a-z][a-z-]*)`")
	// A default like these is a value, where any other may describe what unset means.
	literal = regexp.MustCompile(`^(on|\d+\w*)$`)
)

// rows returns the cells of a table by the title of their column.
func rows(table string) (all []map[string]string) {
	lines := strings.Split(strings.TrimSpace(table), "\n")
	titles := strings.Split(lines[0], "|")
	for _, line := range lines[2:] {
		row := map[string]string{}
		for i, cell := range strings.SplitN(line, "|", len(titles)) {
			row[strings.TrimSpace(titles[i])] = strings.TrimSpace(cell)
		}
		all = append(all, row)
	}
	return all
}

func statesDefault(stated string, f flag) bool {
	stated = strings.Trim(stated, "`")
	if duration, err := time.ParseDuration(stated); err == nil && stated != "0" {
		stated = duration.String()
	}
	if f.byDefault == "" {
		return !literal.MatchString(stated)
	}
	return stated == strings.Trim(f.byDefault, "[]") || (stated == "on" && f.byDefault == "true")
}

func TestFlagTablesMatchTheHelp(t *testing.T) {
	help := readUsage(t, products...)
	for path, text := range readManual(t) {
		tables := captures(flagTable, string(text))
		if len(tables) != len(tabled[path]) {
			t.Errorf("%s has %d flag tables, and this test knows the programs of %d", path, len(tables), len(tabled[path]))
			continue
		}
		for i, table := range tables {
			for _, command := range tabled[path][i] {
				for _, row := range rows(table) {
					checkRow(t, help, command, path, row)
				}
			}
		}
	}
}

// checkRow gives a row's flags one default each if it lists as many, and otherwise only the first.
func checkRow(t *testing.T, help usage, command, path string, row map[string]string) {
	t.Helper()
	var flags []flag
	names := captures(flagSpan, row["Flag"])
	for i, name := range names {
		f, exists := help.find(command, name)
		switch {
		case !exists:
			t.Errorf("%s lists %s, which %s lacks", path, name, command)
			return
		case name == f.name:
			flags = append(flags, f)
		case i+1 == len(names) || names[i+1] != f.name:
			t.Errorf("%s: %s is short for %s", path, name, f.name)
		}
	}
	stated, hasDefaults := row["Default"]
	defaults := strings.Split(stated, ", ")
	if len(defaults) != len(flags) {
		defaults = append([]string{stated}, make([]string, len(flags))...)
	}
	for i, f := range flags {
		if hasDefaults && !statesDefault(defaults[i], f) {
			t.Errorf("%s gives %s the default %q, and %s says %q", path, f.name, defaults[i], command, f.byDefault)
		}
		if name, has := row["Variable"]; has && !slices.Contains(f.variables, strings.Trim(name, "`")) {
			t.Errorf("%s gives %s the variable %s, and %s says %s", path, f.name, name, command, f.variables)
		}
	}
}

// pagesOf returns where a reader looks for a command's flags.
func pagesOf(command string) []string {
	switch program, _, _ := strings.Cut(command, " "); {
	case strings.HasPrefix(command, "archiver "):
		return []string{"docs/restore.md", "docs/history.md", "docs/archiver.md", commonPage}
	case strings.HasPrefix(command, "switchyard credentials"):
		return []string{"docs/security.md", "docs/authors.md", commonPage}
	case command == "switchyard ui":
		return []string{"docs/web-view.md", "docs/cli.md", "docs/archiver.md", commonPage}
	case command == "avi-sync takeover":
		return []string{"docs/avi-from-ako.md", "docs/avi-sync.md", commonPage}
	case program == "switchyard":
		return []string{"docs/cli.md", commonPage}
	default:
		return []string{"docs/" + program + ".md", commonPage}
	}
}

func TestEveryVisibleFlagIsDocumented(t *testing.T) {
	manual := readManual(t)
	for command, flags := range readUsage(t, products...) {
		var documented []string
		for _, path := range pagesOf(command) {
			documented = append(documented, strings.FieldsFunc(strings.Join(manual[path].code(), " "), func(r rune) bool { return strings.ContainsRune(" \n=[]", r) })...)
		}
		for _, f := range flags {
			// cobra writes the completion commands.
			if !slices.Contains(documented, f.name) && !strings.HasPrefix(command, "switchyard completion") {
				t.Errorf("%s has %s, which none of %v names", command, f.name, pagesOf(command))
			}
		}
	}
}
