package main

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/damage"
)

// longestFault is well past the 2.4 s after which peers take over. Short ones find other races.
const longestFault = 6 * time.Second

// kind is a way to do harm. inject returns once it has undone it, and reports whether anything met it.
type kind struct {
	name            string
	inject          func(*world, fault) bool
	losesTombstones bool
}

type fault struct {
	kind
	program string
	lasting time.Duration
}

var kinds = []kind{
	{"kill a replica", onReplica(killReplica), false},
	{"restart a replica", onReplica(restartReplica), false},
	{"reset a replica's link", onReplica(degradeLink(condition{refuses: true})), false},
	{"stall a replica's link", onReplica(degradeLink(condition{holdsRequests: true, holdsReplies: true})), false},
	{"hold a replica's requests", onReplica(degradeLink(condition{holdsRequests: true})), false},
	{"hold a replica's replies", onReplica(degradeLink(condition{holdsReplies: true})), false},
	{"slow a replica's link", onReplica(degradeLink(condition{latency: 700 * time.Millisecond})), false},
	{"scale out", (*world).scaleOut, false},
	{"scale to zero", (*world).scaleToZero, false},
	{"narrow the watcher's scope", (*world).narrowScope, true},
	{"outage of a target", (*world).targetOutage, false},

	{"kill the broker", (*world).killBroker, false},
	{"lose writes at the broker's kill", rollBack(time.Second), true},
	{"lose the writes of a handover", (*world).loseHandover, true},
	{"bring back an old store", rollBack(15 * time.Second), true},
	{"wipe the broker", (*world).wipeBroker, true},
	{"purge subjects", damageStream(damage.Purge), true},
	{"remove last messages", damageStream(damage.Remove), true},
	{"publish malformed bodies", damageStream(damage.Null(event.Delete)), true},

	{"restart the API server", apiTrouble(trouble{down: true}), false},
	{"silence the API server", apiTrouble(trouble{silent: true}), false},
	{"forbid a resource", apiTrouble(trouble{path: "/api/v1/configmaps", status: http.StatusForbidden}), false},
	{"throttle a resource", apiTrouble(trouble{path: "/api/v1/endpoints", status: http.StatusTooManyRequests}), false},
	{"fail a group's discovery", apiTrouble(trouble{path: "/apis/example.com", status: http.StatusServiceUnavailable}), false},
	{"put another cluster at the address", (*world).swapCluster, false},
	{"compact the watches", (*world).compactWatches, false},
	{"restore etcd", (*world).restoreEtcd, false},
	{"remove a CRD", (*world).removeCRD, false},

	{"replay", (*world).replay, false},
	{"resync", (*world).resync, false},
	{"pause", (*world).pause, false},
}

func (w *world) draw(deck []kind) fault {
	return fault{kind: pick(w, deck), program: pick(w, w.programs()), lasting: w.upTo(pick(w, []time.Duration{longestFault, longestFault, time.Second}))}
}

// service is the fault's program, for a fault that means nothing to the watcher.
func (f fault) service(w *world) *service {
	if f.program == watcherName {
		return w.services[0]
	}
	return w.service(f.program)
}

// claim waits until no other fault has the parts.
func (w *world) claim(f fault, parts ...string) (release func()) {
	slices.Sort(parts)
	for _, part := range parts {
		if w.locks[part] == nil {
			w.locks[part] = &sync.Mutex{}
		}
		w.locks[part].Lock()
	}
	logf("FAULT %s %v for %v", f.name, parts, f.lasting)
	return func() {
		logf("ENDED %s %v", f.name, parts)
		for _, part := range parts {
			w.locks[part].Unlock()
		}
	}
}

func onReplica(harm func(*replica, fault) bool) func(*world, fault) bool {
	return func(w *world, f fault) bool {
		r := pick(w, w.standing(f.program))
		defer w.claim(f, r.name)()
		return harm(r, f)
	}
}

func killReplica(r *replica, f fault) bool {
	r.kill()
	time.Sleep(f.lasting)
	r.start()
	return true
}

func restartReplica(r *replica, _ fault) bool {
	r.stop()
	r.start()
	return true
}

func degradeLink(to condition) func(*replica, fault) bool {
	return func(r *replica, f fault) bool {
		link := r.current.link
		before := link.uses
		if link.condition.Store(to); to.refuses {
			link.reset()
		}
		time.Sleep(f.lasting)
		link.condition.Store(condition{})
		return link.uses > before
	}
}

func (w *world) scaleOut(f fault) bool {
	r := w.replicas[f.program][spare]
	defer w.claim(f, r.name)()
	r.excluded = nil
	r.start()
	time.Sleep(f.lasting)
	r.stop()
	return true
}

// without stops a program's replicas, and starts them again after meanwhile.
func (w *world) without(f fault, program string, meanwhile func()) {
	replicas := w.replicas[program]
	defer w.claim(f, replicas[0].name, replicas[1].name, replicas[spare].name)()
	for _, r := range w.standing(program) {
		r.stop()
		defer r.start()
	}
	meanwhile()
}

func (w *world) scaleToZero(f fault) bool {
	w.without(f, f.program, func() { time.Sleep(f.lasting) })
	return true
}

func (w *world) narrowScope(f fault) (listed bool) {
	w.without(f, watcherName, func() {
		r, before := w.replicas[watcherName][spare], len(w.api.lists)
		r.excluded = namespaces[1:]
		r.start()
		time.Sleep(f.lasting)
		r.stop()
		listed = len(w.api.lists) > before
	})
	return listed
}

func (w *world) targetOutage(f fault) bool {
	s := f.service(w)
	defer w.claim(f, s.name)()
	s.down, s.refused = true, 0
	time.Sleep(f.lasting)
	s.down = false
	return s.refused > 0
}

func (w *world) replay(f fault) (replayed bool) {
	s, ctx := f.service(w), context.Background()
	defer w.claim(f, s.name)()
	cursors, _ := w.operator.conn.Cursors(ctx) // Then it has no effect.
	for _, cursor := range cursors {
		if string(cursor.Group) == s.name && w.operator.conn.Replay(ctx, cursor, 1) == nil {
			replayed = true
		}
	}
	return replayed
}

func (w *world) order(program string, change func(*lease.Orders)) bool {
	ctx, cancel := context.WithTimeout(context.Background(), longestFault)
	defer cancel()
	_, err := lease.Order(ctx, w.operator.conn, stream.Group(program), change)
	return err == nil
}

func (w *world) resync(f fault) bool {
	defer w.claim(f, f.program)()
	return w.order(f.program, func(o *lease.Orders) { o.Resync = time.Now().String() })
}

// pause leaves it to the operator's review to resume a service that the broker could not.
func (w *world) pause(f fault) bool {
	s := f.service(w)
	defer w.claim(f, s.name)()
	defer w.resume(s)
	defer time.Sleep(f.lasting)
	return w.order(s.name, func(o *lease.Orders) { o.Pause = lease.Pause{ID: time.Now().String(), Since: time.Now()} })
}

func (w *world) resume(s *service) {
	w.order(s.name, func(o *lease.Orders) { o.Pause = lease.Pause{} })
}
