package ui

import (
	"context"
	"net/url"
	"slices"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

type object struct {
	// Key is as it was asked for, until the broker has answered.
	Key         event.Key
	Explanation *fleet.Explanation
	// Entries are its versions, newest first.
	Entries []entry
	// Current is its last version in full.
	Current  []string
	Versions int
	// Archive leads to its older versions, if there is one.
	Archive string
}

func (o object) heading() (name, title string) { return "object", o.Key.Name }

func (s *server) object(ctx context.Context, now state, query url.Values) (view, error) {
	page := &object{Key: event.Key{Resource: event.Resource(query.Get("kind")), Namespace: query.Get("namespace"), Name: query.Get("name")}}
	// A service's own key may have a slash in its name, or no name.
	ref, err := fleet.ParseRef([]string{string(page.Key.Resource), "name"}, page.Key.Namespace)
	if ref.Name = page.Key.Name; err != nil {
		return page, badQuery("That address names no object.")
	}
	if now.fleet != nil && now.Lost == nil {
		err = s.readObject(ctx, page, now.fleet, ref)
	}
	page.Archive = s.archive.link(page.Key)
	return page, err
}

func (s *server) readObject(ctx context.Context, o *object, f *fleet.Fleet, ref fleet.Ref) error {
	explanation, err := f.Explain(ctx, ref, nil)
	if err != nil {
		return err
	}
	o.Key, o.Explanation, o.Versions = explanation.Key, &explanation, f.Layout().History
	history, err := f.Versions(ctx, o.Key)
	for _, write := range history.Earlier {
		e := entryOf(o.Key, 0, write)
		e.Diff = gone
		o.Entries = append(o.Entries, e)
	}
	var before manifest.Object
	for _, version := range history.Versions {
		var after manifest.Object
		if !version.TooLarge {
			after, _ = s.decode(o.Key, version.Object) // Then there is no diff.
		}
		for i, write := range version.Writes {
			e := entryOf(o.Key, version.Sequence, write)
			if e.Diff.Note = together; i == len(version.Writes)-1 {
				e.Diff = diffFor(write.Action, before, after, wholeLines)
			}
			o.Entries = append(o.Entries, e)
		}
		before = after
	}
	if slices.Reverse(o.Entries); before != nil {
		_, masked := credential.Mask(nil, before, nil)
		lines := linesOf(masked)
		for _, text := range lines[:min(len(lines), wholeLines)] {
			o.Current = append(o.Current, protocol.Clip(text, maxLineBytes))
		}
		if len(lines) > wholeLines {
			o.Current = append(o.Current, "…")
		}
	}
	return err
}
