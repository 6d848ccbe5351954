package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// slot is a name that the workload creates, updates, deletes and creates again.
type slot struct {
	family *family
	number int
	exists bool
	// leaving marks a Machine that was deleted in this round, and whose finalizer may still hold the name.
	leaving bool
}

func (s *slot) name() string { return fmt.Sprint(s.family.prefix, "-", s.number) }

// workload changes the cluster. The seed decides its steps.
type workload struct {
	*rig
	dice   *rand.Rand
	slots  []*slot
	ops    []check.Op
	latest check.Versions
	// freshNames never uses the name of a deleted object of some families again, so that what is kept by key grows.
	freshNames bool

	// mu is held for each step, so that a restore of etcd comes between two.
	mu sync.Mutex
	// snapshot is nil unless etcd is about to be restored.
	snapshot *etcdSnapshot
}

func newWorkload(r *rig, seed uint64) *workload {
	w := &workload{rig: r, dice: rand.New(rand.NewPCG(seed, 2)), latest: check.Versions{}}
	for _, f := range families {
		for i := range f.count {
			if r.runs(f.needs) {
				w.slots = append(w.slots, &slot{family: f, number: i})
			}
		}
	}
	return w
}

func (w *workload) populate() error {
	for _, fixture := range w.fixtures() {
		if err := w.await(func(ctx context.Context) error { return w.apply(ctx, fixture) }); err != nil {
			return err
		}
	}
	for _, s := range w.slots {
		if err := w.put(s); err != nil {
			return err
		}
	}
	return nil
}

// run makes changes at a steady pace until ctx ends. It waits out the API server's outages, and then catches up.
func (w *workload) run(ctx context.Context) error {
	for _, s := range w.slots {
		s.leaving = false
	}
	defer w.beginChores()()
	for due := time.Now(); backoff.Sleep(ctx, time.Until(due)); due = due.Add(changePace) {
		if err := w.step(w.slots[w.dice.IntN(len(w.slots))], w.dice.IntN(10)); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) step(s *slot, roll int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case s.leaving:
		return nil
	case w.snapshot != nil && slices.Contains([]*family{machines, sets, pods}, s.family):
		return nil // No restore brings back a VM or an address, so these would need an operator.
	case !s.exists, roll < 6 && s.family != pods, s.family == sets, s.family == endpoints:
		return w.put(s)
	case s.family == widgets && roll >= 8:
		return w.removeCRD()
	}
	if err := w.remove(s); err != nil || (roll >= 6 && roll < 9) || s.leaving {
		return err
	}
	return w.put(s) // At once, so that the services may see only a new UID.
}

func (w *workload) note(s *slot, deletes bool) *check.Op {
	w.latest[s.name()]++
	version := w.latest[s.name()]
	replaces := s.family == machines && s.exists && !deletes && machineType(version) != machineType(version-1)
	s.exists, w.ops = !deletes, append(w.ops, check.Op{Name: s.name(), Version: version, Delete: deletes, Began: time.Now(), Replaces: replaces})
	return &w.ops[len(w.ops)-1]
}

func (w *workload) put(s *slot) error {
	version := w.note(s, false).Version
	o := s.family.object(s, version)
	return w.await(func(ctx context.Context) error {
		err := w.apply(ctx, o)
		switch {
		case s.family == widgets && apierrors.IsNotFound(err):
			return errors.Join(err, w.apply(ctx, object{crdResource, CRD("example.com", "Widget")}))
		case err != nil || !w.runs(calicoSync):
			return err
		case s.family == pods:
			return w.giveAddress(ctx, s.name(), version)
		case s.family == nodes:
			return w.giveBlock(ctx, s)
		}
		return nil
	})
}

func (w *workload) remove(s *slot) error {
	w.note(s, true)
	err := w.await(func(ctx context.Context) error { return w.delete(ctx, s.family.resource, s.name()) })
	s.leaving = s.family == machines
	if w.freshNames && slices.Contains([]*family{configs, machines, ingresses, routes, pods}, s.family) {
		s.number += s.family.count
	}
	return err
}

// removeCRD takes all widgets with it. The next one brings it back.
func (w *workload) removeCRD() error {
	for _, s := range w.slots {
		if s.family == widgets && s.exists {
			w.note(s, true)
		}
	}
	crds, _ := w.resource(crdResource)
	return w.await(func(ctx context.Context) error {
		err := crds.Delete(ctx, widgetCRD, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, errors.New("the CRD is still there"))
	})
}

// expected returns what the cluster should hold of the workload's objects.
func (w *workload) expected() check.Versions {
	versions := check.Versions{}
	for _, op := range w.ops {
		if versions[op.Name] = op.Shows(); op.Delete {
			delete(versions, op.Name)
		}
	}
	return versions
}
