package watcher

import (
	"time"

	"golang.org/x/time/rate"
)

// ration limits optional work by the time that it takes, which a count would not on a slow broker.
type ration struct{ microseconds *rate.Limiter }

// newRation allows that share of the time, and saves up what is not used until it has burst.
func newRation(share float64, burst time.Duration) ration {
	return ration{rate.NewLimiter(rate.Limit(share*1e6), int(burst.Microseconds()))}
}

// spend does the work unless the time is used up.
func (r ration) spend(work func()) {
	if r.microseconds.Tokens() <= 0 {
		return
	}
	began := time.Now()
	work()
	r.microseconds.ReserveN(time.Now(), min(int(time.Since(began).Microseconds()), r.microseconds.Burst()))
}
