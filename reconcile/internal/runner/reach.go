package runner

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// leaderLag is how long a stream's leader may take to store what a follower has delivered.
const leaderLag = 30 * time.Second

var errBeyondEnd = errors.New("a consumer is past the end of the stream: it was reset too far, or the broker lost messages")

// reach notices that the feeds have got further than the stream goes.
//
// That alone proves nothing. Each server stores a committed message in its own time, so a
// feed on a follower can be ahead of the end that the leader reports.
type reach struct {
	// furthest is the highest sequence that any feed has reached.
	furthest atomic.Uint64

	mu sync.Mutex
	// reconnects were the connection's when the stream last held all that had been read.
	reconnects uint64
	// The stream has been short of owed since then.
	owed  uint64
	since time.Time
}

func (r *reach) extend(position uint64) {
	for furthest := r.furthest.Load(); position > furthest && !r.furthest.CompareAndSwap(furthest, position); {
		furthest = r.furthest.Load()
	}
}

// check compares the stream's end with what furthest was before the end was asked for.
// Brokers that lost messages have restarted, so after a reconnect they get no time to give those sequences out again.
func (r *reach) check(furthest, end, reconnects uint64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case end >= furthest:
		r.reconnects = reconnects
	case reconnects != r.reconnects:
		return errBeyondEnd
	case end >= r.owed:
		r.owed, r.since = furthest, time.Now()
	case time.Since(r.since) > leaderLag:
		return errBeyondEnd
	}
	return nil
}
