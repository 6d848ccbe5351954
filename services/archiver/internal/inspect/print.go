package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/terminal"
)

const (
	// maxValueRunes keeps a field on about a line. JSON has all of it.
	maxValueRunes = 160
	// maxDiffLines bounds a comparison whose cost is quadratic at worst.
	maxDiffLines = 5000
)

// printer writes changes as they are found.
type printer struct {
	out    io.Writer
	asJSON bool

	commit string
	count  int
	err    error
}

func (p *printer) say(format string, args ...any) {
	if p.err == nil && !p.asJSON {
		_, p.err = fmt.Fprintln(p.out, terminal.Printable(fmt.Sprintf(format, args...)))
	}
}

func (p *printer) print(c change) error {
	if p.count++; p.asJSON {
		line, err := json.Marshal(c)
		if err == nil {
			_, err = fmt.Fprintf(p.out, "%s\n", escapeControls(string(line)))
		}
		return err
	}
	if c.Commit != p.commit {
		p.commit = c.Commit
		p.say("%s  commit %.7s", c.Time.Local().Format("2006-01-02 15:04:05 -0700"), c.Commit)
	}
	line := fmt.Sprintf("  %-8s %s", c.Verb, c.object())
	if len(c.Authors) > 0 {
		line += "  (" + event.Authors(c.Authors) + ")"
	}
	p.say("%s", line)
	for _, f := range c.Fields {
		p.printField(f)
	}
	return p.err
}

func (c change) object() string {
	kind := strings.ToLower(schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupKind().String())
	return kind + " " + strings.TrimPrefix(c.Namespace+"/"+c.Name, "/")
}

// escapeControls deals with the ones that JSON allows as they are.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (p *printer) printField(f fieldChange) {
	switch before, after := linesOf(f.Before), linesOf(f.After); {
	case f.Before == nil:
		p.say("    + %s: %s", f.Path, brief(f.After))
	case f.After == nil:
		p.say("    - %s: %s", f.Path, brief(f.Before))
	case min(len(before), len(after)) > 1 && max(len(before), len(after)) <= maxDiffLines:
		p.say("    ~ %s:", f.Path)
		text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: 1}) // Writing to a string cannot fail.
		for line := range strings.Lines(text) {
			p.say("        %s", strings.TrimSuffix(line, "\n"))
		}
	default:
		p.say("    ~ %s: %s -> %s", f.Path, brief(f.Before), brief(f.After))
	}
}

func linesOf(value any) []string {
	text, _ := value.(string)
	return slices.Collect(strings.Lines(text + "\n"))
}

func brief(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from JSON.
	whole := strings.TrimSpace(text.String())
	if cut := fmt.Sprintf("%.*s", maxValueRunes, whole); cut != whole {
		return cut + "…"
	}
	return whole
}
