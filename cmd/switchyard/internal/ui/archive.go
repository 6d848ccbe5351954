package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/history"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const (
	fetchInterval = 10 * time.Second
	// searchTime is how long one page reads before it offers to go on.
	searchTime = 2 * time.Second
)

var errNoArchive = &app.SettingError{Message: "This needs the archive: start switchyard ui with --git-url or --local-dir."}

// archive reads the history in git. A nil one refuses.
type archive struct {
	*gitstore.Copy
	restoreFlags []string
	// failure is that of the last fetch.
	failure notify.Value[error]
}

func (a *archive) follow(ctx context.Context) error {
	for backoff.Sleep(ctx, fetchInterval) {
		a.failure.Store(a.Refresh(ctx))
	}
	return nil
}

// link returns the address of an object's history, or "".
func (a *archive) link(key event.Key) string {
	if a == nil {
		return ""
	}
	return link("changes", nil, "source", "archive", "kind", string(key.Resource), "namespace", key.Namespace, "name", key.Name)
}

// read passes the history up to one version, and the commit of another, or "" if that is before the first.
func (a *archive) read(ctx context.Context, from, to gitstore.Version, use func(r history.Reader, from string) error) error {
	if a == nil {
		return errNoArchive
	}
	err := a.Read(ctx, to, func(commits *gitstore.History) error {
		start, err := commits.Start(ctx, from)
		if err != nil {
			return err
		}
		return use(history.Reader{History: commits}, start)
	})
	if failure := a.failure.Load(); err == nil && failure != nil {
		return fmt.Errorf("the archive's latest commits may be missing: %w", failure)
	}
	return err
}

// list fills a page of changes. The next begins at a commit, after so many of its files.
func (a *archive) list(ctx context.Context, page *changes) error {
	since, sinceErr := page.version("since")
	until, untilErr := page.version("until")
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return err
	}
	if commitID.MatchString(page.Get("before")) {
		until = gitstore.Version{Commit: page.Get("before")}
	}
	skip, _ := strconv.Atoi(page.Get("skip")) // Without it none is skipped.
	return a.read(ctx, since, until, func(r history.Reader, from string) error {
		began, commit, position := time.Now(), "", 0
		for file, err := range r.Log(ctx, from, page.globs()...) {
			if err != nil {
				return err
			}
			if position++; file.Commit != commit {
				commit, position = file.Commit, 0
			}
			if commit == r.Tip && position < skip {
				continue
			}
			if len(page.Entries) == pageSize || (time.Since(began) > searchTime && (commit != r.Tip || position > skip)) {
				page.Older = link("changes", page.Values, "before", commit, "skip", strconv.Itoa(position))
				break
			}
			if page.Entries, err = a.appendEntry(page.Entries, r, file, page.filter); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s search) globs() (globs []string) {
	filter := s.filter
	if filter.Name != "" && len(filter.Resources) == 1 && len(filter.Namespaces) <= 1 {
		key := event.Key{Resource: filter.Resources[0], Namespace: strings.Join(filter.Namespaces, ""), Name: filter.Name}
		if status := s.catalog.Resources[key.Resource]; status.Kind != "" && status.Namespaced == (key.Namespace != "") {
			return layout.GlobsOfObject(key, status.Kind)
		}
	}
	if filter.Name != "" {
		return layout.GlobsOfName(filter.Name)
	}
	for _, namespace := range filter.Namespaces {
		globs = slices.Concat(globs, layout.GlobsOfNamespace(namespace), layout.GlobsOfName(namespace))
	}
	return globs
}

func actionOf(file history.File) event.Action {
	switch {
	case file.Before == "":
		return event.Created
	case file.After == "":
		return event.Deleted
	}
	return event.Updated
}

func selects(filter timeline.Filter, key event.Key, file history.File) bool {
	return filter.Has(key) && filter.Says(strings.ToLower(key.String()), actionOf(file), file.Authors...)
}

// mayBeSelected spares reading a file whose path says enough.
func mayBeSelected(filter timeline.Filter, file history.File) bool {
	key, known := layout.KeyOf(file.Path)
	return !known || selects(filter, key, file)
}

// appendEntry adds the file's change, if the filter selects it.
func (a *archive) appendEntry(entries []entry, r history.Reader, file history.File, filter timeline.Filter) ([]entry, error) {
	if !mayBeSelected(filter, file) {
		return entries, nil
	}
	before, after, err := r.Open(file)
	object := after.Object
	if object == nil {
		object = before.Object
	}
	key := history.KeyOf(object, file.Path)
	if err != nil || object == nil || !selects(filter, key, file) {
		return entries, err
	}
	e := entry{
		ID: fmt.Sprintf("c%.12s-%.12s-%.12s", file.Commit, file.Before, file.After), Key: key, Action: string(actionOf(file)), Time: file.Time, Authors: file.Authors,
		Commit: file.Commit, Diff: compareVersions(before.Object, after.Object, archivedLines),
	}
	switch {
	case before.Object != nil && file.Parent != "":
		e.Restore = a.restoreObject("Restore it as it was before", file.Parent, key)
	case file.Commit != "":
		e.Restore = a.restoreObject("Restore this version", file.Commit, key)
	}
	return append(entries, e), nil
}

type comparison struct {
	search
	Entries []entry
	// From and To are the commits. From is "" for the time before the first.
	From, To string
	// Differing counts the files by what happened to them.
	Differing map[string]int
	Restore   *restore
	More      string
}

func (comparison) heading() (name, title string) { return "compare", "Compare" }

func (s *server) compare(ctx context.Context, now state, query url.Values) (_ view, err error) {
	if query.Get("since") == "" {
		query.Set("since", "1h ago")
	}
	page := &comparison{Differing: map[string]int{}}
	page.search, err = readSearch(now, query)
	since, sinceErr := page.version("since")
	until, untilErr := page.version("until")
	if err := cmp.Or(err, sinceErr, untilErr); err != nil {
		return page, err
	}
	if !until.At.IsZero() && until.At.Before(since.At) {
		return page, badQuery("The second time is before the first.")
	}
	skip, _ := strconv.Atoi(query.Get("skip")) // Without it none is skipped.
	return page, s.archive.read(ctx, since, until, func(r history.Reader, from string) error {
		page.From, page.To = from, r.Tip
		files, err := r.Diff(ctx, from)
		for i := 0; err == nil && i < len(files); i++ {
			if page.Narrowed() && !mayBeSelected(page.filter, files[i]) {
				continue
			}
			page.Differing[string(actionOf(files[i]))]++
			if files[i].Parent = from; i >= skip && len(page.Entries) < pageSize {
				page.Entries, err = s.archive.appendEntry(page.Entries, r, files[i], page.filter)
			} else if i >= skip && page.More == "" {
				// Commits stand still, where "1h ago" would move on.
				page.More = link("compare", query, "since", cmp.Or(from, query.Get("since")), "until", r.Tip, "skip", strconv.Itoa(i))
			}
		}
		if from != "" && page.Differing[string(event.Updated)]+page.Differing[string(event.Deleted)] > 0 {
			page.Restore = s.archive.restoreAll(from, page.filter)
		}
		return err
	})
}
