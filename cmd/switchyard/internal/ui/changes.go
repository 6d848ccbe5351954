package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

const (
	pageSize    = 25
	cachedDiffs = 2000
	// maxBriefBytes keeps a list quick. A larger object's diffs are on its own page.
	maxBriefBytes = 64 << 10

	together = "It was published together with the next change."
)

var gone = diff{Note: "The stream no longer has this version.", Gone: true}

// entry is one change in a list.
type entry struct {
	ID      string
	Key     event.Key
	Action  string
	Time    time.Time
	Authors []event.Author
	Diff    diff
	// Archive leads to the object's history there, if the stream lacks the diff.
	Archive string
	// Commit and Restore are set for the archive's.
	Commit  string
	Restore *restore
}

// Lists reports whether its diff is worth showing unasked.
func (e entry) Lists() bool {
	return e.Action == string(event.Updated) || e.Action == string(event.StatusUpdated) || e.Restore != nil
}

type changes struct {
	search
	Entries []entry
	// HasArchive says that there is one, and InArchive that this list is from it.
	HasArchive, InArchive bool
	// These are links. Older is unset at the end, and Newest on the first page.
	Stream, Archive, Older, Newest string
	// Versions is how many the stream keeps of an object, and Loading says that not all have been read.
	Versions int
	Loading  bool
}

func (changes) heading() (name, title string) { return "changes", "Changes" }

func (s *server) changes(ctx context.Context, now state, query url.Values) (_ view, err error) {
	page := &changes{HasArchive: s.archive != nil, InArchive: query.Get("source") == "archive"}
	page.search, err = readSearch(now, query)
	page.Stream, page.Archive = link("changes", page.unpaged(), "source", ""), link("changes", page.unpaged(), "source", "archive")
	if query.Has("before") {
		page.Newest = link("changes", page.unpaged())
	}
	switch {
	case err != nil:
		return page, err
	case page.InArchive:
		return page, s.archive.list(ctx, page)
	}
	return page, s.listStream(ctx, now, page)
}

func (s *server) listStream(ctx context.Context, now state, page *changes) error {
	var sinceErr, untilErr error
	page.filter.Since, sinceErr = page.time("since")
	page.filter.Until, untilErr = page.time("until")
	if page.Loading = now.timeline == nil || !now.timeline.Loaded(); cmp.Or(sinceErr, untilErr) != nil || now.timeline == nil || now.fleet == nil {
		return cmp.Or(sinceErr, untilErr, now.timelineFault())
	}
	if before, err := time.Parse(time.RFC3339Nano, page.Get("before")); err == nil {
		page.filter.Until = before
	}
	found, next := now.timeline.Latest(page.filter, pageSize)
	if page.Versions = now.fleet.Layout().History; !next.IsZero() {
		page.Older = link("changes", page.Values, "before", next.Format(time.RFC3339Nano))
	}
	page.Entries = make([]entry, len(found))
	var reading sync.WaitGroup
	for i, change := range found {
		page.Entries[i] = entryOf(change.Key, change.Sequence, change.Write)
		reading.Go(func() {
			if page.Entries[i].Diff = s.diffOf(ctx, now, change); page.Entries[i].Diff.Gone {
				page.Entries[i].Archive = s.archive.link(change.Key)
			}
		})
	}
	reading.Wait()
	return now.timelineFault()
}

func entryOf(key event.Key, sequence uint64, write event.Write) entry {
	e := entry{ID: fmt.Sprintf("v%d-%s%s", sequence, write.Action, write.ResourceVersion), Key: key, Action: string(write.Action), Time: write.Observed}
	if write.Known() {
		e.Authors = []event.Author{write.Author}
	}
	return e
}

func (s *server) diffOf(ctx context.Context, now state, change timeline.Change) diff {
	switch {
	case change.Sequence == 0:
		return gone
	case change.Bytes == 0:
		return diff{Note: together}
	case change.Bytes > maxBriefBytes:
		return diff{Note: "The object is large, so its own page has the diff."}
	}
	layout := now.fleet.Layout()
	id := fmt.Sprint(layout.Incarnation, change.Sequence, change.Observed.UnixNano())
	if cached, found := s.diffs.Get(id); found {
		return cached.(diff)
	}
	if now.Lost != nil {
		return diff{Note: "The diff needs the broker."}
	}
	read := func(sequence uint64) (manifest.Object, error) {
		msg, err := now.conn.Next(ctx, event.Stream, change.Key.Subject(layout.Partitions), max(sequence, 1))
		if err != nil || msg.Seq != sequence || msg.Header.Get(event.HeaderTooLarge) != "" {
			return nil, err
		}
		e, err := msg.Event()
		if err != nil {
			return nil, err
		}
		return s.decode(change.Key, e.Object)
	}
	var before manifest.Object
	after, err := read(change.Sequence)
	if err == nil && change.Before > 0 && change.Action != event.Created && change.Action != event.Deleted {
		before, err = read(change.Before)
	}
	if err != nil {
		return diff{Note: err.Error()}
	}
	d := diffFor(change.Action, before, after, briefLines)
	s.diffs.Add(id, d)
	return d
}

// decode reads a version from the stream, where nothing is concealed yet.
func (s *server) decode(key event.Key, body []byte) (manifest.Object, error) {
	object, err := fleet.Decode(body)
	if err == nil && len(s.concealed.Added) > 0 {
		s.concealed.Conceal(key.Resource, object, credential.Withhold)
	}
	return object, err
}

// diffFor takes nil for a version that the stream lacks.
func diffFor(action event.Action, before, after manifest.Object, limit int) diff {
	switch {
	case after == nil:
		return gone
	case action == event.Deleted:
		return compareVersions(after, nil, limit)
	case action == event.Created:
		return compareVersions(nil, after, limit)
	case before == nil && action != event.Found:
		return diff{Note: "The stream no longer has the version before.", Gone: true}
	}
	return compareVersions(before, after, limit)
}
