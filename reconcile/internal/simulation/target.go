package main

import (
	"slices"

	"github.com/switchyard-k8s/switchyard/event"
)

// target is what a service writes to. It judges each reconcile and each write as it happens.
type target struct {
	*world
	name     string
	versions map[event.Key]int
	// reached holds how far along its timeline each key has come.
	reached map[event.Key]int
	running map[event.Key]*process
	// down makes calls fail, which refused counts.
	down    bool
	refused int
}

func newTarget(w *world, name string) *target {
	return &target{world: w, name: name, versions: map[event.Key]int{}, reached: map[event.Key]int{}, running: map[event.Key]*process{}}
}

// enter notes that a process works on the key, until it calls leave.
func (t *target) enter(p *process, key event.Key) (leave func()) {
	if p.link.dead {
		return func() {}
	}
	if other := t.running[key]; other != nil && !other.link.dead {
		t.found("key ran in two places: %s began %s while %s ran it", p.name, key, other.name)
	}
	t.running[key] = p
	return func() {
		if t.running[key] == p {
			delete(t.running, key)
		}
	}
}

// write must follow the key's timeline, though it may skip any part.
func (t *target) write(p *process, key event.Key, version int) {
	before := t.versions[key]
	if version == before {
		return
	}
	t.report.Writes++
	logf("%s writes version %d of %s", p.name, version, key)
	if t.versions[key] = version; version == absent {
		delete(t.versions, key)
	}
	// The earliest cause that fits leaves the most room for later writes.
	switch ahead := slices.Index(t.cluster.timeline(key)[t.reached[key]:], version); {
	case ahead >= 0:
		t.reached[key] += ahead
	case version == absent:
		t.found("live thing deleted: %s removed version %d of %s", p.name, before, key)
	default:
		t.found("stale write: %s put version %d of %s over version %d", p.name, version, key, before)
	}
}

// settle is for when the target is right, so that no earlier change explains a later write.
func (t *target) settle() {
	for key, timeline := range t.cluster.timelines {
		t.reached[key] = len(timeline) - 1
	}
}
