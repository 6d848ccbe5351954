package ui

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

const (
	contextLines = 3
	// maxCompared bounds a comparison whose cost is quadratic at worst. It counts lines, after the common start and end.
	maxCompared  = 2000
	maxLineBytes = 600
	// A list shows so many lines of each diff, or of the archive's, which no other page has, and an object's page so many.
	briefLines    = 14
	archivedLines = 200
	wholeLines    = 1000
)

// diff is how two versions differ.
type diff struct {
	Lines          []line
	Added, Removed int
	// Omitted counts the lines that are cut off, and Note says why there are none.
	Omitted int
	Note    string
	// Gone says that a version has left the stream.
	Gone bool
}

// line has the part in which it differs from its counterpart apart, if it has one.
type line struct {
	// Kind is add, del, same or gap.
	Kind             string
	Start, Mark, End string
}

// compareVersions takes nil for an object's absence. It shows no Secret's value and no credential.
func compareVersions(before, after manifest.Object, limit int) diff {
	before, after = credential.Mask(before, after, nil)
	was, is := linesOf(before), linesOf(after)
	var d diff
	if slices.Equal(was, is) {
		if d.Note = "Nothing that is shown here has changed."; manifest.Is(after, "", "Secret") {
			d.Note = "Its values or annotations have changed. They are never shown."
		}
		return d
	}
	same := max(commonPrefix(was, is)-contextLines, 0)
	was, is = was[same:], is[same:]
	same = max(commonSuffix(was, is)-contextLines, 0)
	if was, is = was[:len(was)-same], is[:len(is)-same]; min(len(was), len(is)) > maxCompared {
		return diff{Note: "The versions are too long to compare line by line."}
	}
	for i, group := range difflib.NewMatcher(was, is).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			d.Lines = append(d.Lines, line{Kind: "gap"})
		}
		for _, op := range group {
			d.add(op.Tag, was[op.I1:op.I2], is[op.J1:op.J2])
		}
	}
	d.Lines, d.Omitted = d.Lines[:min(len(d.Lines), limit)], max(len(d.Lines)-limit, 0)
	return d
}

func linesOf(object manifest.Object) []string {
	if object == nil {
		return nil
	}
	manifest.RemoveAnnotations(object, manifest.LastAppliedAnnotation) // It only repeats the rest.
	for _, name := range []string{"generation", "uid", "creationTimestamp"} {
		delete(manifest.Map(object, "metadata"), name)
	}
	return strings.Split(strings.TrimSuffix(string(manifest.YAML(object)), "\n"), "\n")
}

func (d *diff) add(tag byte, was, is []string) {
	if tag == 'e' {
		for _, text := range was {
			d.Lines = append(d.Lines, line{Kind: "same", Start: protocol.Clip(text, maxLineBytes)})
		}
		return
	}
	d.Removed, d.Added = d.Removed+len(was), d.Added+len(is)
	for _, side := range []struct {
		kind        string
		own, others []string
	}{{"del", was, is}, {"add", is, was}} {
		for i, text := range side.own {
			l := line{Kind: side.kind, Start: protocol.Clip(text, maxLineBytes)}
			if len(was) == len(is) {
				own, other := []rune(l.Start), []rune(protocol.Clip(side.others[i], maxLineBytes))
				from := commonPrefix(own, other)
				to := len(own) - commonSuffix(own[from:], other[from:])
				l.Start, l.Mark, l.End = string(own[:from]), string(own[from:to]), string(own[to:])
			}
			d.Lines = append(d.Lines, l)
		}
	}
}

func commonPrefix[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
