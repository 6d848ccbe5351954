package watcher

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// shortLived resources lose most of their objects in any long outage.
var shortLived = []event.Resource{"events", "events.events.k8s.io", "leases.coordination.k8s.io"}

// replaceable resources have objects that their controllers make and remove all the time.
var replaceable = []event.Resource{"pods", "replicasets.apps", "controllerrevisions.apps", "jobs.batch", "endpointslices.discovery.k8s.io"}

func (t *term) listHold(ctx context.Context, record protocol.Record) error {
	return protocol.Lists{Conn: t.conn, Group: stream.WatcherGroup}.Put(ctx, protocol.Entry{Record: record, List: protocol.Held, Revision: stream.AnyRevision})
}

// heldOf returns the held deletes of a resource, or of all.
func (t *term) heldOf(resource event.Resource) []protocol.Entry {
	return t.holds.Find(func(e protocol.Entry) bool {
		return e.List == protocol.Held && (resource == event.AllResources || e.Key.Resource == resource)
	})
}

func (t *term) followHolds(ctx context.Context) {
	reconnect.Loop(ctx, func(ctx context.Context) error {
		return t.holds.Follow(ctx, t.conn, protocol.WorkFeed(stream.WatcherGroup, t.slot), func() {})
	}, func(err error) { t.Log.Debug("Could not read the held deletes", zap.Error(err)) })
}

// newHolds has a resource listed again when the operator releases its deletes.
func (t *term) newHolds() *protocol.Mirror {
	return &protocol.Mirror{Malformed: func(stream.Message, error) {}, Changed: func(entry protocol.Entry) {
		if entry.Released {
			t.relist.add(entry.Key.Resource)
		}
	}}
}

// retireMissing is retire for deletes that only a list, of one namespace or all, implies. Implausibly many,
// as after a restore of etcd, are held: their objects become unknown.
func (t *term) retireMissing(ctx context.Context, resource event.Resource, namespace string, changes map[string]event.Change) error {
	held, err := t.guard(ctx, resource, namespace, changes)
	if err != nil {
		return err
	}
	for _, key := range held {
		changes[key.Subject(t.layout.Partitions)] = event.OutOfScope
	}
	if err := t.retire(ctx, changes); err != nil || len(held) == 0 {
		return err
	}
	t.Log.Error("Holding deletes: implausibly many objects are missing from a list; see switchyard deletes, or restart with --allow-mass-delete", zap.String("resource", string(resource)), zap.Int("objects", len(held)))
	listed := map[event.Key]bool{}
	for _, entry := range t.heldOf(resource) {
		listed[entry.Key] = true
	}
	for _, key := range slices.DeleteFunc(held, func(key event.Key) bool { return listed[key] }) {
		if err := t.listHold(ctx, protocol.Hold(key)); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) guard(ctx context.Context, resource event.Resource, namespace string, changes map[string]event.Change) (held []event.Key, _ error) {
	if t.config.AllowMassDelete || slices.Contains(shortLived, resource) {
		return nil, nil
	}
	if err := t.holds.Await(ctx, 0); err != nil {
		return nil, err
	}
	total := 0
	for subject := range t.index.find(resource, func(indexEntry) bool { return true }) {
		if key, _ := event.ParseSubject(subject); namespace == "" || key.Namespace == namespace {
			total++
		}
	}
	entries := t.heldOf(resource)
	if len(entries) == 0 && !protocol.Implausible(len(changes), total) {
		return nil, nil
	}
	if err := t.publisher.flush(ctx); err != nil {
		return nil, err
	}
	var deletes []event.Key
	for subject, change := range changes {
		// An entry without a hash stands for a message that we never published, or have deleted.
		if entry, _ := t.index.get(resource, subject); change != event.Delete || entry.hash == 0 {
			continue
		}
		e, err := t.lastEvent(ctx, subject)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(replaceable, resource) || !hasController(e.Object) {
			deletes = append(deletes, e.Key)
		}
	}
	_, held = protocol.Guard(deletes, total, entries)
	return held, nil
}

func hasController(object []byte) bool {
	type reference struct {
		Controller bool `json:"controller"`
	}
	var owned struct {
		Metadata struct {
			Owners []reference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	return json.Unmarshal(object, &owned, lenient) == nil && slices.Contains(owned.Metadata.Owners, reference{true})
}

// clearHolds takes off the list what has been deleted, or has come back.
func (t *term) clearHolds(ctx context.Context) error {
	for _, hold := range t.heldOf(event.AllResources) {
		if entry, _ := t.index.get(hold.Key.Resource, hold.Key.Subject(t.layout.Partitions)); !entry.outOfScope {
			if err := t.listHold(ctx, protocol.Record{Key: hold.Key, Cleared: true}); err != nil {
				return err
			}
		}
	}
	return nil
}
