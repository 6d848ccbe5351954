package main

import (
	"fmt"
	"strings"
	"time"
)

// patience covers the longest backoff, and a sweep after it.
const patience = 3 * time.Minute

// converge waits until all is ready and every target is right. A service without a sweep
// need not hear of a delete whose tombstone is lost.
func (w *world) converge(lostTombstones bool) {
	for began := time.Now(); len(w.report.Findings) == 0; {
		time.Sleep(time.Second)
		wrong := w.operator.review()
		for _, r := range w.standing(w.programs()...) {
			for _, problem := range r.current.Health.Problems() {
				wrong = append(wrong, fmt.Sprintf("unhealthy: %s: %s", r.name, problem))
			}
		}
		for _, s := range w.services {
			w.resume(s)
			wrong = append(wrong, s.compare(lostTombstones && !s.sweeps)...)
		}
		if len(wrong) == 0 {
			break
		}
		if time.Since(began) > patience {
			w.found("%s", strings.Join(wrong, "; "))
		}
	}
	logf("converged")
	for _, s := range w.services {
		for key := range s.versions {
			if !w.cluster.has(key) {
				delete(s.versions, key)
			}
		}
		s.settle()
	}
}

func (s *service) compare(excuseLeftovers bool) (wrong []string) {
	for _, key := range sortedKeys(s.cluster.timelines) {
		switch got, want := s.versions[key], s.cluster.objects[key].version; {
		case got == want, !s.covers(key):
		case want != absent:
			wrong = append(wrong, fmt.Sprintf("not converged: %s has version %d of %s, want %d", s.name, got, key, want))
		case !excuseLeftovers:
			wrong = append(wrong, fmt.Sprintf("missed delete: %s still has %s", s.name, key))
		}
	}
	return wrong
}

// checkQuiet wants no event from a restart of every replica. The first may mend damage that nothing had read.
func (w *world) checkQuiet() {
	var before, after uint64
	for range 2 {
		before = w.operator.lastEvent()
		for _, r := range w.standing(w.programs()...) {
			r.stop()
			r.start()
		}
		w.converge(false)
		if after = w.operator.lastEvent(); after == before {
			return
		}
	}
	w.found("not quiet: a restart led from event %d to %d", before, after)
}
