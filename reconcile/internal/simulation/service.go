package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

const (
	sweepPeriod = 15 * time.Second
	// hosts are the keys that a view of endpoints wakes.
	hosts event.Resource = "hosts"
)

var (
	// poison always fails.
	poison = event.Key{Resource: configMaps, Namespace: "a", Name: "poison"}
	// busy keys are under way at nearly every moment, so any handover can go wrong.
	busy = []event.Key{keyOf(configMaps, "c", 0), keyOf(configMaps, "c", 1), keyOf(configMaps, "c", 2), keyOf(configMaps, "c", 3)}
)

// service copies the versions of some resources' objects to a target.
type service struct {
	*target
	reads  []event.Resource
	sweeps bool
	setup  func(actor, *reconcile.Runtime) reconcile.Func
}

// actor is a service in one process.
type actor struct {
	*service
	process *process
}

type versioned struct {
	Metadata struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Version int `json:"version"`
}

// newServices returns one for each way to use the library.
func newServices(w *world) []*service {
	return []*service{
		{newTarget(w, "direct"), []event.Resource{configMaps}, false, actor.direct},
		{newTarget(w, "batched"), []event.Resource{event.AllResources}, true, actor.batched},
		{newTarget(w, "viewing"), []event.Resource{services, endpoints}, true, actor.viewing},
	}
}

func (w *world) service(name string) *service {
	return w.services[slices.IndexFunc(w.services, func(s *service) bool { return s.name == name })]
}

func (s *service) covers(key event.Key) bool {
	return slices.Contains(s.reads, key.Resource) || (s.reads[0] == event.AllResources && key.Resource != crds)
}

// direct has no sweep, so nothing makes up for an event that the library loses.
func (a actor) direct(runtime *reconcile.Runtime) reconcile.Func {
	source := reconcile.Watch[versioned](runtime, configMaps)
	return func(ctx context.Context, key reconcile.Key) error {
		defer a.enter(a.process, key)()
		object, err := source.Get(key)
		if err == nil {
			err = a.call(ctx, key, object)
		}
		switch {
		case err != nil || object.State != reconcile.Present:
			return err
		case key == poison:
			return errors.New("this key always fails")
		case slices.Contains(busy, key):
			backoff.Sleep(ctx, time.Second)
			return errors.Join(ctx.Err(), reconcile.After(time.Millisecond))
		}
		return nil
	}
}

func (a actor) batched(runtime *reconcile.Runtime) reconcile.Func {
	source := reconcile.Watch[versioned](runtime, event.AllResources)
	runtime.Sweep(reconcile.Sweep{Period: sweepPeriod, List: func(ctx context.Context) ([]reconcile.Key, error) { return a.list(ctx), nil }})
	runtime.Batch(reconcile.Batch{Wait: 300 * time.Millisecond, Shared: true, Finish: func(ctx context.Context, keys []reconcile.Key) error {
		failures := reconcile.KeyErrors{}
		for _, key := range keys {
			leave := a.enter(a.process, key)
			object, err := source.Get(key)
			if err == nil {
				err = a.call(ctx, key, object)
			}
			if leave(); ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				failures[key] = err
			}
		}
		if len(failures) > 0 {
			return failures
		}
		return nil
	}})
	return func(context.Context, reconcile.Key) error { return reconcile.ErrBatched }
}

func (a actor) viewing(runtime *reconcile.Runtime) reconcile.Func {
	source := reconcile.Watch[versioned](runtime, services)
	view := reconcile.NewView(runtime, endpoints, func(o *versioned) []reconcile.Key {
		return []reconcile.Key{{Resource: hosts, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}}
	})
	runtime.Sweep(reconcile.Sweep{Period: sweepPeriod, List: func(ctx context.Context) ([]reconcile.Key, error) {
		keys := a.list(ctx)
		for i := range keys {
			if keys[i].Resource == endpoints {
				keys[i].Resource = hosts
			}
		}
		return keys, nil
	}})
	return func(ctx context.Context, key reconcile.Key) (err error) {
		var object reconcile.Object[versioned]
		if key.Resource == hosts {
			key.Resource = endpoints
			object, err = view.Get(key.Namespace, key.Name)
		} else {
			object, err = source.Get(key)
		}
		if err != nil {
			return err
		}
		defer a.enter(a.process, key)()
		return a.call(ctx, key, object)
	}
}

func (a actor) list(ctx context.Context) []event.Key {
	defer backoff.Sleep(ctx, a.upTo(50*time.Millisecond))
	return sortedKeys(a.versions)
}

// call is a request to the target, which takes time and may fail.
func (a actor) call(ctx context.Context, key event.Key, object reconcile.Object[versioned]) error {
	switch {
	case object.State == reconcile.Unknown:
		return nil
	case !backoff.Sleep(ctx, a.upTo(20*time.Millisecond)), a.process.link.dead:
		return ctx.Err()
	case a.down:
		a.refused++
		return errors.New("the target is down")
	case object.State == reconcile.Absent:
		a.write(a.process, key, absent)
	default:
		a.write(a.process, key, object.Value.Version)
	}
	return nil
}
