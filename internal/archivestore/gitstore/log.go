package gitstore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unhurried is the deadline of local commands that last as long as their reader, who may be a person at a pager.
const unhurried = 365 * 24 * time.Hour

// History reads the commits that lead to one, along first parents.
type History struct {
	// Tip is that commit.
	Tip   string
	blobs *snapshot
}

// Revision is a commit, and what it did to the files that were asked about.
type Revision struct {
	// Parent is "" for the first commit, and where a shallow copy ends.
	Commit, Parent string
	Time           time.Time
	Message        string
	Changes        []FileChange
}

// FileChange has the blobs of a file before and after a commit, or "" where there is none.
type FileChange struct{ Path, Before, After string }

// Blob returns a file's content.
func (h *History) Blob(id string) ([]byte, error) {
	h.blobs.git.Timeout = unhurried
	return h.blobs.readBlob(id)
}

// Start returns the commit after which a range that ends at the tip begins. It is ""
// if the range has all commits: for the zero version, or a time before the first.
func (h *History) Start(ctx context.Context, since Version) (commit string, err error) {
	g := h.blobs.git
	switch {
	case since.Commit != "":
		return g.find(ctx, since)
	case !since.At.IsZero():
		commit, err = g.lastUpTo(ctx, h.Tip, since.At)
	}
	if err == nil && commit == "" && g.isShallow() {
		err = errors.New("the history is cut short" + inShallowCopy)
	}
	return commit, err
}

// Diff returns, in order, the files that differ between a commit, or "" for none, and the tip.
func (h *History) Diff(ctx context.Context, from string) (changes []FileChange, err error) {
	entries, err := h.blobs.git.diff(ctx, from, h.Tip)
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		e := entries[path]
		if change := (FileChange{path, blobOf(e.wasMode, e.was), blobOf(e.mode, e.id)}); change.Before != change.After {
			changes = append(changes, change)
		}
	}
	return changes, err
}

// Range names the commits after one, or "" for all, up to another.
func Range(from, to string) string {
	if from == "" {
		return to
	}
	return from + ".." + to
}

// Messages returns the branch's commits, newest first and without their files. That begins beyond the tip, if that is an earlier one.
func (h *History) Messages(ctx context.Context) iter.Seq2[Revision, error] {
	return h.revisions(ctx, "--end-of-options", cmp.Or(h.blobs.git.Branch, "HEAD"), "--")
}

// Log returns, newest first, the commits that changed files which match the globs. It takes a last commit, or a range.
func (h *History) Log(ctx context.Context, commit string, globs ...string) iter.Seq2[Revision, error] {
	args := []string{"--diff-merges=first-parent", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-follow", commit, "--"}
	for _, glob := range globs {
		args = append(args, ":(glob)"+glob)
	}
	return h.revisions(ctx, args...)
}

func (h *History) revisions(ctx context.Context, selection ...string) iter.Seq2[Revision, error] {
	args := append([]string{"log", "--first-parent", "-z", "--no-show-signature", "--format=%H%n%P%n%ct%n%B"}, selection...)
	return func(yield func(Revision, error) bool) {
		g := h.blobs.git
		g.Timeout = unhurried
		log := g.command(ctx, args...)
		_, out, err := log.pipes()
		if err != nil {
			yield(Revision{}, err)
			return
		}
		// A revision is known to be whole only once the next has begun, or git has ended well.
		last, stopped := parseLog(out, func(whole Revision) bool { return yield(whole, nil) })
		if stopped {
			log.cancel()
		}
		switch err := log.finish(log.Wait()); {
		case stopped:
		case err != nil:
			yield(Revision{}, err)
		case last.Commit != "":
			yield(last, nil)
		}
	}
}

// parseLog reads fields that end in NUL: a commit's header, and then two for each file. It yields all but the last revision.
func parseLog(log io.Reader, yield func(Revision) bool) (revision Revision, stopped bool) {
	in := bufio.NewReader(log)
	next := func() (string, bool) {
		field, err := in.ReadString(0)
		return strings.TrimSuffix(field, "\x00"), err == nil || (errors.Is(err, io.EOF) && field != "")
	}
	for field, ok := next(); ok; field, ok = next() {
		// ":<old mode> <new mode> <old id> <new id> <status>"
		if raw, isFile := strings.CutPrefix(strings.TrimPrefix(field, "\n"), ":"); isFile {
			parts := append(strings.Fields(raw), "", "", "", "")
			path, _ := next()
			revision.Changes = append(revision.Changes, FileChange{path, blobOf(parts[0], parts[2]), blobOf(parts[1], parts[3])})
			continue
		}
		if revision.Commit != "" && !yield(revision) {
			return Revision{}, true
		}
		header := append(strings.SplitN(field, "\n", 4), "", "", "")
		seconds, _ := strconv.ParseInt(header[2], 10, 64) // git wrote it.
		parent, _, _ := strings.Cut(header[1], " ")
		revision = Revision{Commit: header[0], Parent: parent, Time: time.Unix(seconds, 0), Message: header[3]}
	}
	return revision, false
}

func blobOf(mode, id string) string {
	if !(entry{mode: mode}).isFile() {
		return ""
	}
	return id
}
