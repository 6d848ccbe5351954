package archive

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/trailer"
)

const (
	maxListedChanges = 200
	maxSubject       = 72
	maxLine          = 400

	omissionsNote = "Update the list of what the archive lacks"
)

// Verb is what happened to an object's file.
type Verb string

// The verbs, as a commit message has them.
const (
	Added   Verb = "Add"
	Updated Verb = "Update"
	Deleted Verb = "Delete"
)

// Change is one file's.
type Change struct {
	Verb Verb
	Key  event.Key
	Path string
}

// String is one line, whatever the object is called.
func (c Change) String() string {
	quoted := strconv.Quote(c.Key.String())
	return fmt.Sprintf("%s %.*s", c.Verb, maxLine, quoted[1:len(quoted)-1])
}

// Count returns how many of the changes have each verb.
func Count(changes []Change) map[Verb]int {
	counts := map[Verb]int{}
	for _, change := range changes {
		counts[change.Verb]++
	}
	return counts
}

// Credit has the commit say who made a write that it records.
func (a *Archive) Credit(line trailer.Line) {
	a.credits = append(a.credits, line.Format(trailer.Changed))
}

// CreditLate has it say who made writes that earlier commits recorded.
func (a *Archive) CreditLate(lines []trailer.Line) error {
	if len(lines) == 0 {
		return nil
	}
	for _, line := range lines {
		a.credits = append(a.credits, line.Format(trailer.Attributed))
	}
	// A write makes a commit, even of a file as it is.
	if a.note != "" {
		return nil // The marker has been written.
	}
	marker, err := a.tree.Read(markerPath)
	if err != nil {
		return err
	}
	return a.tree.Write(markerPath, marker)
}

func (a *Archive) message() string {
	lines := make([]string, len(a.Changes))
	for i, change := range a.Changes {
		lines[i] = change.String()
	}
	if slices.Sort(lines); len(lines) > maxListedChanges {
		lines = append(lines[:maxListedChanges], fmt.Sprintf("... and %d more", len(lines)-maxListedChanges))
	}
	subject := a.note
	switch {
	case subject != "":
	case len(lines) == 0 && len(a.credits) > 0:
		subject = "Name the users behind earlier changes"
	case len(lines) == 0 && !a.omissionsChanged:
		return "Update the list of the archiver's files\n"
	case len(lines) == 0:
		return omissionsNote + "\n"
	case len(lines) == 1 && len(lines[0]) <= maxSubject:
		subject, lines = lines[0], nil
	default:
		subject = summarize(a.Changes)
	}
	if a.omissionsChanged && a.note == "" {
		lines = append(lines, omissionsNote)
	}
	message := strings.TrimSpace(subject+"\n\n"+strings.Join(lines, "\n")) + "\n"
	if trailers := a.deletionTrailers() + strings.Join(a.credits, ""); trailers != "" {
		message += "\n" + trailers
	}
	return message
}

// summarize gives, for example, "Add 2, delete 1: configmaps, services".
func summarize(changes []Change) string {
	var verbs, resources []string
	counts := Count(changes)
	for _, verb := range []Verb{Added, Updated, Deleted} {
		if counts[verb] == 0 {
			continue
		}
		word := string(verb)
		if len(verbs) > 0 {
			word = strings.ToLower(word)
		}
		verbs = append(verbs, fmt.Sprint(word, " ", counts[verb]))
	}
	for _, change := range changes {
		_, plural := change.Key.Resource.Split()
		resources = append(resources, plural)
	}
	resources = slices.Compact(slices.Sorted(slices.Values(resources)))
	prefix := strings.Join(verbs, ", ") + ": "
	if subject := prefix + strings.Join(resources, ", "); len(subject) <= maxSubject {
		return subject
	}
	return fmt.Sprintf("%sobjects of %d kinds", prefix, len(resources))
}
