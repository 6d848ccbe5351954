package timeline

import (
	"context"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	tailInterval = 100 * time.Millisecond
	// userWait is how long a new change is held back for its user, and userPatience how long it may come again with one.
	userWait     = 3 * time.Second
	userPatience = 2 * time.Minute
)

// Tail passes on the selected changes, oldest first, until ctx ends or each fails. If a change's user
// becomes known after it was passed on, it comes once more.
func (t *Timeline) Tail(ctx context.Context, f Filter, each func([]Change) error) error {
	type sighting struct {
		at   time.Time
		told string
	}
	// open holds the entries that may yet get a user. Those that are loaded have waited already.
	open, next, first := map[*entry]*sighting{}, uint64(0), true
	var order []*entry
	for ; ; first = false {
		var due []Change
		t.mu.RLock()
		for _, e := range t.entries[t.firstFrom(next):] {
			open[e], order, next = &sighting{at: time.Now()}, append(order, e), e.seq+1
		}
		blocked := false
		order = slices.DeleteFunc(order, func(e *entry) bool {
			seen, w := open[e], e.write
			mayGetUser := t.Audited() && w.User == "" && w.Action != event.Found && w.Action != event.StatusUpdated && time.Since(w.Observed) < userPatience
			if blocked = blocked || (mayGetUser && !first && seen.told == "" && time.Since(seen.at) < userWait); blocked {
				return false
			}
			if author := w.String(); seen.told != author {
				if seen.told = author; f.selects(e) {
					due = append(due, e.change())
				}
			}
			if !mayGetUser {
				delete(open, e)
			}
			return !mayGetUser
		})
		t.mu.RUnlock()
		if err := each(due); err != nil {
			return err
		}
		if !backoff.Sleep(ctx, tailInterval) {
			return nil
		}
	}
}
