package metrics

import (
	"sync"
	"time"
)

// latencyWindow is how long a change counts as recent.
const latencyWindow = 5 * time.Minute

// latencies holds those of the latest changes, for readers who have no Prometheus.
type latencies struct {
	mu   sync.Mutex
	next int
	ring [128]struct {
		done time.Time
		took time.Duration
	}
}

// ObserveChange records how long after the watcher saw it a change was done.
func (m *Metrics) ObserveChange(took time.Duration) {
	m.changeToDone.Observe(took.Seconds())
	l := &m.latest
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ring[l.next].done, l.ring[l.next].took = time.Now(), took
	l.next = (l.next + 1) % len(l.ring)
}

// Latencies returns the recent ones, in no order.
func (m *Metrics) Latencies() (recent []time.Duration) {
	m.latest.mu.Lock()
	defer m.latest.mu.Unlock()
	for _, change := range m.latest.ring {
		if time.Since(change.done) < latencyWindow {
			recent = append(recent, change.took)
		}
	}
	return recent
}
