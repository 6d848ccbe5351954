// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy doubles a delay from First up to Max.
type Policy struct {
	First, Max time.Duration
}

// Delay returns the wait after the given number of consecutive failures. It is
// up to a quarter short, at random, so that things that failed together part.
func (p Policy) Delay(failures int) time.Duration {
	delay := p.First
	for ; failures > 1 && delay < p.Max; failures-- {
		delay *= 2
	}
	delay = min(delay, p.Max)
	return delay - rand.N(delay/4+1)
}

// Loop calls run until ctx ends, and passes each error to report. The delay
// starts over after a run that lasted longer than Max.
func (p Policy) Loop(ctx context.Context, run func(context.Context) error, report func(error)) {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := run(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			report(err)
		}
		if time.Since(started) > p.Max {
			failures = 1
		}
		if !Sleep(ctx, p.Delay(failures)) {
			return
		}
	}
}

// Retry calls run until it succeeds, and passes each error to report. It fails
// only when ctx ends.
func (p Policy) Retry(ctx context.Context, run func(context.Context) error, report func(error)) error {
	for failures := 1; ; failures++ {
		err := run(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			report(err)
		}
		if !Sleep(ctx, p.Delay(failures)) {
			return context.Cause(ctx)
		}
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
