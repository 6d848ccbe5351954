package moment_test

import (
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/app/moment"
)

var now = time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))

func TestTimesAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-01 08:30:00": {
			"2026-03-01T08:30:00Z", " 2026-03-01  09:30 ", "2026-03-01t10:30:00+02:00", "2026-03-01 10:30:00 +0200", "2026-03-01 08:30 UTC",
			"2026/3/1 9:30", "1 Mar 2026 09:30", "March 1, 2026 9:30 am",
		},
		"2026-02-28 23:00:00": {"2026-03-01", "1 march 2026"},
		"2026-03-09 11:00:00": {"1d", "24h", "1 day ago", "1D", "23h 60m", "yesterday 12:00", "Yesterday 12pm"},
		"2026-03-08 23:00:00": {"1d12h", "1.5d", "36 hours ago", "yesterday"},
		"2026-02-24 11:00:00": {"2w", "2 weeks"},
		"2026-03-10 08:30:00": {"09:30", "today 9:30", "150min"},
		"1970-01-01 00:00:00": {"1900-01-01", "0001-01-01T00:00:00Z", "9999w"},
		"2026-03-10 11:00:00": {"now", "0s", "0"},
	} {
		for _, text := range texts {
			if at, err := moment.Parse(text, now); err != nil || at.UTC().Format(time.DateTime) != want {
				t.Errorf("%q gave %v, %v; want %s", text, at.UTC(), err, want)
			}
		}
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	for _, text := range []string{"01/03/2026 09:30", "-2h", "2", "1mo", "1M", "3 M ago", "2026-02-30", "2026-03-01 09:30 CST", "99999999999999d", "ago"} {
		if at, err := moment.Parse(text, now); err == nil {
			t.Errorf("%q gave %v", text, at)
		}
	}
}
