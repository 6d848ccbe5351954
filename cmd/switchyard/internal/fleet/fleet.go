// Package fleet reads, judges and steers a running Switchyard through its broker. It prints nothing.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// Fleet is the watcher and the services, as the broker described them a moment ago.
type Fleet struct {
	conn    *stream.Conn
	layout  stream.Layout
	watcher protocol.Status
	// catalog is the last that any watcher wrote. It names kinds even when it vouches for nothing.
	catalog event.Catalog
	rosters map[stream.Group]lease.Roster
	cursors map[stream.Group][]stream.CursorState
	// answered holds the groups that have answered a roll call.
	answered map[stream.Group]bool
}

// Read takes a look at the broker.
func Read(ctx context.Context, conn *stream.Conn) (_ *Fleet, err error) {
	f := &Fleet{conn: conn, cursors: map[stream.Group][]stream.CursorState{}, answered: map[stream.Group]bool{}}
	if f.layout, err = conn.Layout(ctx); err != nil {
		return nil, err
	}
	if f.watcher, err = protocol.ReadStatus(ctx, conn, f.layout, protocol.Status{}); err != nil {
		return nil, err
	}
	if f.catalog = f.watcher.Catalog; f.watcher.Revision == 0 {
		last, err := protocol.LastCatalog(ctx, conn)
		if err != nil {
			return nil, err
		}
		f.catalog = last.Value
	}
	if f.rosters, err = lease.Survey(ctx, conn, f.layout.Now); err != nil {
		return nil, err
	}
	cursors, err := conn.Cursors(ctx)
	for _, cursor := range cursors {
		f.cursors[cursor.Group] = append(f.cursors[cursor.Group], cursor)
	}
	return f, err
}

// Layout returns the stream's.
func (f *Fleet) Layout() stream.Layout { return f.layout }

// Stale returns why the stream may lack the latest changes, or nil.
func (f *Fleet) Stale() error { return f.watcher.Err() }

// Catalog returns what the watcher last said that it follows.
func (f *Fleet) Catalog() event.Catalog { return f.catalog }

// Services returns the groups that are running, and the services that have cursors to come back to.
func (f *Fleet) Services() []stream.Group {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.rosters)), func(group stream.Group) bool {
		roster := f.rosters[group]
		gone := group.IsDryRun() || (len(f.cursors[group]) == 0 && !roster.Pause.InForce())
		return group == stream.WatcherGroup || (gone && len(roster.Live) == 0 && !f.answered[group])
	})
}

// Service returns the group that a person means by a name.
func (f *Fleet) Service(name string) (stream.Group, error) {
	group := stream.Group(strings.ToLower(name))
	if group == stream.WatcherGroup {
		return "", badUsage("this is for the services that read the stream, not for the watcher")
	}
	if _, known := f.rosters[group]; !known {
		var names []string
		for _, service := range f.Services() {
			names = append(names, string(service))
		}
		return "", badUsage("no service %q has run on this broker, which knows %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return group, nil
}

// selected returns the named services. With no names it leaves out dry runs, which change nothing.
func (f *Fleet) selected(names []string) (groups []stream.Group, _ error) {
	if len(names) == 0 {
		return slices.DeleteFunc(f.Services(), stream.Group.IsDryRun), nil
	}
	for _, name := range names {
		group, err := f.Service(name)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), nil
}

// holds reports whether a record that was just read exists and is in force.
func holds(record protocol.Record, err error) (bool, error) {
	if errors.Is(err, stream.ErrNotARecord) {
		return false, nil
	}
	return err == nil && record.InForce() && record.Key.Name != "", err
}

func badUsage(format string, args ...any) error {
	return &app.SettingError{Message: fmt.Sprintf(format, args...)}
}
