package watcher

import (
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

func TestListedObjectIsNewOnlyIfAWatcherMissedItsCreation(t *testing.T) {
	start := time.Date(2026, 3, 1, 9, 30, 10, int(600*time.Millisecond), time.UTC)
	first, successor := protocol.Status{}, protocol.Status{Heartbeat: 7, Age: 5 * time.Second}
	for name, test := range map[string]struct {
		last    protocol.Status
		created string
		want    bool
	}{
		"in the first watcher's second":  {first, "2026-03-01T09:30:10Z", false},
		"after the first watcher began":  {first, "2026-03-01T09:30:11Z", true},
		"before the last heartbeat":      {successor, "2026-03-01T09:30:04Z", false},
		"in the last heartbeat's second": {successor, "2026-03-01T09:30:05Z", true},
		"at an unknown time":             {successor, "", false},
	} {
		f := follower{term: &term{earlier: earlier{newSince: newSince(start, test.last)}}}
		if got := f.isNew(listed, version{created: test.created}); got != test.want {
			t.Errorf("an object made %s is new: %t, want %t", name, got, test.want)
		}
	}
}
