package runner

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestFeedBeyondTheEnd(t *testing.T) {
	type look struct {
		after                     time.Duration
		furthest, end, reconnects uint64
	}
	const long = leaderLag + time.Second
	for name, test := range map[string]struct {
		looks []look
		// want is the outcome of the last look. The others pass.
		want error
	}{
		"a leader that catches up":           {looks: []look{{0, 10, 8, 0}, {long, 10, 10, 0}}},
		"a leader that is always just short": {looks: []look{{0, 10, 8, 0}, {long, 20, 18, 0}, {long, 30, 28, 0}}},
		"a leader that is slow":              {looks: []look{{0, 10, 8, 0}, {leaderLag / 2, 20, 9, 0}}},
		"a reconnect that lost nothing":      {looks: []look{{0, 10, 10, 1}, {0, 20, 18, 1}}},
		"a feed that was reset too far":      {looks: []look{{0, 900, 8, 0}, {leaderLag / 2, 900, 20, 0}, {long / 2, 900, 30, 0}}, want: errBeyondEnd},
		"brokers back on old stores":         {looks: []look{{0, 10, 10, 0}, {0, 10, 9, 1}}, want: errBeyondEnd},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r reach
				var err error
				for i, look := range test.looks {
					if err != nil {
						t.Fatalf("before look %d: %v", i, err)
					}
					time.Sleep(look.after)
					err = r.check(look.furthest, look.end, look.reconnects)
				}
				if !errors.Is(err, test.want) {
					t.Errorf("got %v, want %v", err, test.want)
				}
			})
		})
	}
}
