package watcher

import (
	"context"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// resourceSet gathers resources for a goroutine that it wakes.
type resourceSet struct {
	added notify.Bell
	mu    sync.Mutex
	names map[event.Resource]bool
}

func newResourceSet(added notify.Bell) *resourceSet {
	return &resourceSet{added: added, names: map[event.Resource]bool{}}
}

func (s *resourceSet) add(name event.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[name] = true
	s.added.Ring()
}

func (s *resourceSet) take() []event.Resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.names)
	return slices.Sorted(maps.Keys(s.names))
}

// onCheckRequest takes a service's word only as a reason to look.
func (t *term) onCheckRequest(mismatched []event.Resource) {
	t.catalog.changed.Ring()
	for _, name := range mismatched {
		if t.catalog.isListed(name) {
			t.suspects.add(name)
		}
	}
}

// mend compares the stream with the index, and has the resources listed again
// of which it finds a message lost, replaced or malformed. It reads the bodies
// of the named resources, or else the headers of all. each sees every message.
func (t *term) mend(ctx context.Context, resources []event.Resource, each func(stream.Message)) error {
	expected := t.index.hashes(resources)
	if err := t.publisher.flush(ctx); err != nil {
		return err
	}
	hashOf := func(msg stream.Message) uint32 {
		if len(resources) > 0 {
			if _, err := msg.Event(); err != nil {
				return protocol.Hash(stream.Message{Subject: msg.Subject})
			}
		}
		return protocol.Hash(msg)
	}
	found := make(map[string]uint32, len(expected))
	err := t.scan(ctx, resources, func(_ event.Key, msg stream.Message) {
		if found[msg.Subject] = hashOf(msg); found[msg.Subject] == 0 {
			delete(found, msg.Subject)
		}
		each(msg)
	})
	if err != nil {
		return err
	}
	// What has changed meanwhile may differ for that reason, and is on the stream anew.
	damaged := map[event.Resource]int{}
	for subject, hash := range expected {
		if key, _ := event.ParseSubject(subject); found[subject] != hash && t.index.markDamaged(key.Resource, subject, hash) {
			damaged[key.Resource]++
		}
		delete(found, subject)
	}
	for subject := range found {
		key, _ := event.ParseSubject(subject)
		if _, created := t.index.get(key.Resource, subject); created {
			continue
		}
		// It may have come and gone, with its tombstone still on the way.
		if err := t.publisher.flush(ctx); err != nil {
			return err
		}
		if msg, exists, err := t.conn.Last(ctx, subject); err != nil {
			return err
		} else if exists && hashOf(msg) != 0 && t.index.markDamaged(key.Resource, subject, 0) {
			damaged[key.Resource]++
		}
	}
	for name, objects := range damaged {
		t.Log.Warn("Mending the stream, which has lost messages or holds others than were published", zap.String("resource", string(name)), zap.Int("objects", objects))
		t.metrics.mended.Add(float64(objects))
		t.relist.add(name)
	}
	return nil
}
