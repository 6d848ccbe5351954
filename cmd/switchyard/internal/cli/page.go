package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
)

// format is the value of --output.
type format string

const (
	tableFormat format = "table"
	jsonFormat  format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); *f != tableFormat && *f != jsonFormat {
		return errors.New("use table or json")
	}
	return nil
}

// show is the one way to standard output, so that all text is escaped.
func show[T any](out io.Writer, f format, result T, describe func(*page, T)) error {
	if f == jsonFormat {
		document, err := json.MarshalIndent(result, "", "  ")
		if err == nil {
			_, err = fmt.Fprintln(out, escape.JSON(string(document)))
		}
		return err
	}
	p := &page{}
	describe(p, result)
	_, err := io.WriteString(out, p.text.String())
	return err
}

// page is text for people.
type page struct{ text strings.Builder }

func (p *page) line(format string, args ...any) {
	p.text.WriteString(escape.Line(fmt.Sprintf(format, args...)) + "\n")
}

// table aligns the rows, and shows an empty cell as a dash.
func (p *page) table(rows [][]string) {
	columns := tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(escape.Line(cell), "-")
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // Writing to a string cannot fail.
	}
	_ = columns.Flush()
}

// notes adds a paragraph, if there are any.
func (p *page) notes(notes []string) {
	for i, note := range notes {
		if i == 0 {
			p.line("")
		}
		p.line("%s", note)
	}
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(since), 0))
}

func due(at time.Time) string {
	switch wait := time.Until(at).Round(time.Second); {
	case at.IsZero():
		return ""
	case wait <= 0:
		return "due"
	default:
		return "in " + duration.HumanDuration(wait)
	}
}
