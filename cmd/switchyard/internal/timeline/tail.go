package timeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	tailInterval = 100 * time.Millisecond
	// userWait is how long a new change is held back for its user, and userPatience how long it may come again with one.
	userWait     = 3 * time.Second
	userPatience = 2 * time.Minute
)

// sighting is a change that may yet get a user.
type sighting struct {
	*entry
	// due is when it is passed on even without, and told is the author with which it was.
	due  time.Time
	told string
}

// Tail passes on the selected changes of a loaded timeline, oldest first, until ctx ends or each fails.
// If a change's user becomes known after it was passed on, it comes once more.
func (t *Timeline) Tail(ctx context.Context, f Filter, each func([]Change) error) error {
	t.mu.Lock()
	t.arrived = append([]*entry{}, t.entries...)
	t.mu.Unlock()
	var open []*sighting
	for wait, tidied := time.Duration(0), time.Now(); ; wait = userWait {
		if time.Since(tidied) > userPatience {
			tidied = time.Now()
			t.forget(tidied.Add(-protocol.RequestLead))
		}
		var changes []Change
		open, changes = t.review(f, open, wait)
		if err := each(changes); err != nil {
			return err
		}
		if !backoff.Sleep(ctx, tailInterval) {
			return nil
		}
	}
}

// review adds what has arrived to the open sightings, and returns the changes that are due.
func (t *Timeline) review(f Filter, open []*sighting, wait time.Duration) (_ []*sighting, changes []Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.arrived {
		open = append(open, &sighting{entry: e, due: time.Now().Add(wait)})
	}
	t.arrived = []*entry{}
	waiting := false
	open = slices.DeleteFunc(open, func(s *sighting) bool {
		w := s.write
		mayGetUser := t.Audited() && w.User == "" && !w.Merged && w.Action != event.Found && w.Action != event.StatusUpdated && time.Since(w.Observed) < userPatience
		if waiting = waiting || (mayGetUser && time.Now().Before(s.due)); waiting {
			return false
		}
		if author := w.String(); s.told != author {
			if s.told = author; f.selects(s.entry) {
				changes = append(changes, s.change())
			}
		}
		return !mayGetUser
	})
	return open, changes
}

// forget drops the objects that were deleted before a time, and the requests about those that it lacks, as a tail may run for weeks.
func (t *Timeline) forget(before time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.objects, func(_ event.Key, o *object) bool {
		return o.deleted && !slices.ContainsFunc(o.changes, func(e *entry) bool { return e.write.Observed.After(before) })
	})
	maps.DeleteFunc(t.requests, func(key event.Key, requests []protocol.Request) bool {
		return t.objects[key] == nil && !slices.ContainsFunc(requests, func(r protocol.Request) bool { return r.Completed.After(before) })
	})
	t.entries, t.dropped = slices.DeleteFunc(t.entries, func(e *entry) bool { return e.dropped || t.objects[e.object.key] != e.object }), 0
}
