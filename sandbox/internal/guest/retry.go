package guest

import (
	"context"
	"errors"
	"time"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

// fatalError ends a retry.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// retry calls attempt until it succeeds, fails fatally or ctx ends.
func (g *guest) retry(ctx context.Context, step string, attempt func() error) error {
	var lastComplaint string
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		if err == nil || errors.As(err, &fatalError{}) {
			return err
		}
		if ctx.Err() == nil && err.Error() != lastComplaint {
			lastComplaint = err.Error()
			g.report(step + ": " + lastComplaint + "; retrying")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
