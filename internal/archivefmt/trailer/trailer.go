// Package trailer is the lines of a commit message that say who changed each file's object:
//
//	Changed: shop/deployments.apps/web.yaml version=812 via=kubectl-edit user=alice
package trailer

import (
	"strconv"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
)

// The kinds of lines.
const (
	// Changed is about a change in the same commit.
	Changed = "Changed: "
	// Attributed repeats an earlier commit's line, with the user that has become known since.
	Attributed = "Attributed: "
)

// Write names one write to the object of a file.
type Write struct{ Path, ResourceVersion string }

// Line is a write with its author.
type Line struct {
	Write
	event.Author
}

// Format returns one line of the kind, whatever the names hold.
func (l Line) Format(kind string) string {
	words := []string{word(l.Path)}
	add := func(name, value string) {
		if value != "" {
			words = append(words, name+"="+word(value))
		}
	}
	add("version", l.ResourceVersion)
	for _, program := range l.Via {
		add("via", program)
	}
	if l.Probable {
		add("probably", l.User)
	} else {
		add("user", l.User)
	}
	add("as", l.As)
	return kind + strings.Join(words, " ") + "\n"
}

func word(text string) string {
	if quoted := strconv.Quote(text); len(quoted) > len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

// Parse returns a message's lines of the kind.
func Parse(message, kind string) []Line {
	return Select(message, kind, func(string) bool { return true })
}

// Select is Parse for some paths only, since a commit may have a line for each object of a cluster.
func Select(message, kind string, wanted func(path string) bool) (lines []Line) {
	for text := range strings.Lines(message) {
		var l Line
		rest, found := strings.CutPrefix(strings.TrimRight(text, "\r\n"), kind)
		if l.Path, rest = cutWord(rest); !found || !wanted(l.Path) {
			continue
		}
		for rest != "" {
			var name, value string
			name, rest, _ = strings.Cut(rest, "=")
			switch value, rest = cutWord(rest); name {
			case "version":
				l.ResourceVersion = value
			case "via":
				l.Via = append(l.Via, value)
			case "user", "probably":
				l.User, l.Probable = value, name == "probably"
			case "as":
				l.As = value
			}
		}
		lines = append(lines, l)
	}
	return lines
}

func cutWord(text string) (value, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && quoted[0] == '"' {
		value, _ = strconv.Unquote(quoted) // It has just passed.
		return value, strings.TrimPrefix(text[len(quoted):], " ")
	}
	value, rest, _ = strings.Cut(text, " ")
	return value, rest
}
