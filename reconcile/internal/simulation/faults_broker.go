package main

import (
	"context"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/damage"
)

func (w *world) killBroker(f fault) bool {
	defer w.claim(f, "broker")()
	store := w.broker.kill()
	time.Sleep(f.lasting)
	w.broker.start(store)
	return true
}

func (w *world) wipeBroker(f fault) bool {
	defer w.claim(f, "broker")()
	w.broker.kill()
	time.Sleep(f.lasting)
	w.broker.start(w.broker.emptyStore())
	return true
}

func rollBack(longest time.Duration) func(*world, fault) bool {
	return func(w *world, f fault) bool {
		defer w.claim(f, "broker")()
		return w.loseWrites(w.upTo(longest), f.lasting)
	}
}

// loseHandover aims at the few milliseconds in which partitions change hands.
func (w *world) loseHandover(f fault) bool {
	r := pick(w, w.standing(f.program))
	defer w.claim(f, "broker", r.name)()
	var restarting sync.WaitGroup
	defer restarting.Wait()
	restarting.Go(func() { restartReplica(r, f) })
	time.Sleep(w.upTo(200 * time.Millisecond))
	return w.loseWrites(w.upTo(200*time.Millisecond), f.lasting)
}

// loseWrites takes all streams back, or one, as each has files of its own.
func (w *world) loseWrites(of, outage time.Duration) (lost bool) {
	older, before := w.broker.snapshot(), w.broker.written()
	time.Sleep(of)
	after, store := w.broker.written(), w.broker.kill()
	for _, name := range pick(w, [][]string{{event.Stream, stream.RecordStream}, {event.Stream}, {stream.RecordStream}}) {
		logf("%s goes from %d back to %d", name, after[name], before[name])
		replaceStream(store, older, name)
		lost = lost || after[name] != before[name]
	}
	time.Sleep(outage)
	w.broker.start(store)
	return lost
}

// damageStream harms the last messages of some subjects, and has a replica load the result.
func damageStream(harm damage.Kind) func(*world, fault) bool {
	return onReplica(func(r *replica, _ fault) (harmed bool) {
		defer restartReplica(r, fault{})
		ctx, js := context.Background(), r.operator.js
		events, err := js.Stream(ctx, event.Stream)
		for i := 0; i < 10 && err == nil; i++ {
			key := keyOf(pick(r.world, changing), pick(r.world, namespaces), r.dice.IntN(namesPerNamespace))
			if last, err := events.GetLastMsgForSubject(ctx, key.Subject(partitions)); err == nil && harm(ctx, js, events, last) == nil {
				logf("harmed message %d, of %s", last.Sequence, key)
				harmed = true
			}
		}
		return harmed
	})
}
