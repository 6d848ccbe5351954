package lease

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// peers tracks when each other member last showed a new pulse. Overhearing
// pulses only saves polling: an eviction rests on a read and a conditional write.
type peers struct {
	member *Member
	mu     sync.Mutex
	seen   map[string]sighting
}

// sighting says that the pulses up to count had all been sent by a time.
type sighting struct {
	count uint64
	at    time.Time
	// unreadable is the revision of the last pulse that could not be decoded.
	unreadable stream.Revision
}

func (p *peers) overhear(data []byte) {
	var heard pulse
	if json.Unmarshal(data, &heard) == nil && !heard.Evicted && !heard.Lapsed {
		p.note(heard.ID, heard.Count)
	}
}

func (p *peers) note(id string, count uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, known := p.seen[id]; !known || count > last.count {
		p.seen[id] = sighting{count: count, at: time.Now()}
	}
}

// noteUnreadable takes a new revision for a sign of life, whatever it says.
func (p *peers) noteUnreadable(id string, revision stream.Revision) (isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.seen[id]
	if isNew = last.unreadable != revision; isNew {
		p.seen[id] = sighting{count: last.count, at: time.Now(), unreadable: revision}
	}
	return isNew
}

// due returns when the peer may be evicted if it stays silent.
func (p *peers) due(peer entry) (at time.Time, known bool) {
	p.mu.Lock()
	last, known := p.seen[peer.ID]
	p.mu.Unlock()
	at = last.at.Add(peer.Duration + windDown(peer.Duration))
	// After an outage of the broker, the peer gets time to notice that it is back.
	if grace := p.member.validity.Load().since.Add(peer.Duration / 2); grace.After(at) {
		at = grace
	}
	return at, known
}

// evictIfSilent reports whether the peer is now evicted, by us or by another.
func (p *peers) evictIfSilent(ctx context.Context, peer entry) (bool, error) {
	if at, known := p.due(peer); known && time.Now().Before(at) {
		return false, nil
	}
	subject := p.member.pulseSubject(peer.ID)
	current, err := stream.Get[pulse](ctx, p.member.conn, subject)
	switch {
	case errors.Is(err, stream.ErrUnreadable):
		if p.noteUnreadable(peer.ID, current.Revision) {
			p.member.Log.Warn("Cannot read a replica's lease", zap.Error(err))
		}
	case err != nil, current.Value.Evicted:
		return err == nil, err
	default:
		p.note(peer.ID, current.Value.Count)
	}
	if at, _ := p.due(peer); time.Now().Before(at) {
		return false, nil
	}
	_, err = stream.Put(ctx, p.member.conn, subject, pulse{ID: peer.ID, Evicted: true}, current.Revision, pulseTTL)
	if errors.Is(err, stream.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

func (p *peers) forgetAllBut(t table) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.seen, func(id string, _ sighting) bool { return t.member(id) == nil })
}
