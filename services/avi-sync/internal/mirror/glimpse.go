package mirror

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

type glimpseKey struct {
	key  event.Key
	kind avi.Kind
}

// glimpse is a read of what another replica writes.
type glimpse struct {
	// mu is held during the read, so that those who wait share it.
	mu      sync.Mutex
	objects []*avi.Stored
	at      time.Time
}

// Glimpse returns any key's objects of one kind, as they were no earlier than
// the given time. It reads them only if neither the last load nor another
// glimpse is that recent.
func (m *Mirror) Glimpse(ctx context.Context, key event.Key, kind avi.Kind, notBefore time.Time) ([]*avi.Stored, error) {
	loadedAt := m.state.Load().Began
	m.mu.Lock()
	g := m.glimpses[glimpseKey{key, kind}]
	if g == nil {
		g = &glimpse{}
		m.glimpses[glimpseKey{key, kind}] = g
	}
	m.mu.Unlock()

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.at.Before(loadedAt) {
		g.objects, g.at = m.OfKind(key, kind), loadedAt
	}
	if began := time.Now(); g.at.Before(notBefore) {
		objects, err := m.read(ctx, key, kind)
		if err != nil {
			return nil, err
		}
		g.objects, g.at = objects, began
	}
	return g.objects, nil
}

// OfKind returns those of a key's objects that are of one kind.
func (m *Mirror) OfKind(key event.Key, kind avi.Kind) []*avi.Stored {
	objects, _ := m.Objects(key)
	return slices.DeleteFunc(slices.Clone(objects), func(object *avi.Stored) bool { return object.Kind() != kind })
}
