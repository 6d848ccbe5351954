package avisim

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// limiter is a leaky bucket: it lets one request through every interval.
type limiter struct {
	interval time.Duration // Not positive if there is no limit.
	burst    int

	mu       sync.Mutex
	nextTurn time.Time
}

func newLimiter(rate float64, burst int) *limiter {
	return &limiter{interval: time.Duration(float64(time.Second) / rate), burst: burst}
}

func (l *limiter) wait(ctx context.Context) error {
	if l.interval <= 0 {
		return nil
	}
	delay, ok := l.reserve(time.Now())
	if !ok {
		return refuse(http.StatusTooManyRequests, "Too many requests")
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return refuse(http.StatusRequestTimeout, "The client left before its turn")
	}
}

func (l *limiter) reserve(now time.Time) (delay time.Duration, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delay = max(l.nextTurn.Sub(now), 0)
	if delay > 0 && delay > time.Duration(l.burst)*l.interval {
		return 0, false
	}
	l.nextTurn = now.Add(delay + l.interval)
	return delay, true
}
