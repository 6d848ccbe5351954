package main

import (
	"fmt"
	"hash"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	rounds         = 4
	faultsPerRound = 14
	meanGap        = 600 * time.Millisecond
	changePace     = 200 * time.Millisecond
)

// world is all that one run has.
type world struct {
	dice   *rand.Rand
	digest hash.Hash
	report report

	cluster  *cluster
	api      *apiServer
	broker   *broker
	operator *operator
	services []*service
	// replicas holds the places for processes, by program.
	replicas map[string][]*replica
	// locks keep two faults off one part.
	locks map[string]*sync.Mutex
}

func newWorld(dice *rand.Rand, dir string, digest hash.Hash) *world {
	w := &world{dice: dice, digest: digest, report: report{Faults: map[string]int{}}, replicas: map[string][]*replica{}, locks: map[string]*sync.Mutex{}}
	w.cluster = newCluster()
	w.api = &apiServer{world: w}
	w.services = newServices(w)
	w.broker = newBroker(dir, w.programs()[1:])
	w.operator = newOperator(w)
	return w
}

// programs returns the watcher, and then the services.
func (w *world) programs() []string {
	names := []string{watcherName}
	for _, s := range w.services {
		names = append(names, s.name)
	}
	return names
}

func (w *world) run() {
	w.populate()
	for _, program := range w.programs() {
		for i := range standing + 1 {
			w.replicas[program] = append(w.replicas[program], &replica{world: w, program: program, name: fmt.Sprint(program, "-", i)})
		}
	}
	for _, r := range w.standing(w.programs()...) {
		r.start()
	}
	// A run has only some of the kinds, so that rare ones meet, and so that no excuse holds in all runs.
	var deck []kind
	for len(deck) == 0 {
		deck = slices.DeleteFunc(slices.Clone(kinds), func(kind) bool { return w.dice.IntN(3) > 0 })
	}
	w.converge(false)
	for range rounds {
		if len(w.report.Findings) == 0 {
			w.round(deck)
		}
	}
	if len(w.report.Findings) == 0 {
		w.checkQuiet()
	}
}

// round injects faults while the cluster changes, lets them heal, and judges the result.
func (w *world) round(deck []kind) {
	var (
		faults          sync.WaitGroup
		start           time.Duration
		healed          bool
		losesTombstones bool
	)
	for range faultsPerRound {
		start += w.upTo(2 * meanGap)
		f, delay := w.draw(deck), start
		losesTombstones = losesTombstones || f.losesTombstones
		faults.Go(func() {
			time.Sleep(delay)
			if f.inject(w, f) {
				w.report.Faults[f.name]++
			}
		})
	}
	go func() {
		faults.Wait()
		healed = true
	}()
	for !healed {
		w.change()
		time.Sleep(w.upTo(2 * changePace))
	}
	logf("all faults have ended")
	ended := time.Now()
	w.converge(losesTombstones)
	w.report.Recoveries = append(w.report.Recoveries, time.Since(ended))
}

// upTo gives whole milliseconds, so that things often happen at the same moment, in any order.
func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(1+w.dice.Int64N(limit.Milliseconds())) * time.Millisecond
}

func pick[T any](w *world, among []T) T { return among[w.dice.IntN(len(among))] }

// found notes a broken guarantee.
func (w *world) found(format string, args ...any) {
	logf("FOUND "+format, args...)
	w.report.Findings = append(w.report.Findings, fmt.Sprintf(format, args...))
}
