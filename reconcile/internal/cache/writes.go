package cache

import (
	"slices"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// maxWrites is how many are kept of an object whose key has not succeeded since. The oldest go first.
const maxWrites = 16

// writeLog holds the writes to one object that no successful attempt has read.
type writeLog struct {
	writes []event.Write
	// read counts those that the latest attempt has read, and seq is that of the last message.
	read int
	seq  uint64
}

// Recall takes the headers of a message that came before a load, and may be unfinished.
func (p *Partition) Recall(msg stream.Message) {
	if key, err := event.ParseSubject(msg.Subject); err == nil && key.Name != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.logWrites(key, msg)
	}
}

func (p *Partition) logWrites(key event.Key, msg stream.Message) {
	log := p.writes[key]
	if !p.service.KeepsWrites || msg.Seq <= log.seq {
		return
	}
	for _, write := range event.Writes(msg.Header) {
		if write.Action != event.Found && write.Action != event.StatusUpdated {
			log.writes = append(log.writes, write)
		}
	}
	if excess := len(log.writes) - maxWrites; excess > 0 {
		log.writes, log.read = log.writes[excess:], max(log.read-excess, 0)
	}
	if log.seq = msg.Seq; len(log.writes) > 0 {
		p.writes[key] = log
	}
}

// Read is [Partition.Get] for the service, which is also given the object's writes.
func (p *Partition) Read(key event.Key, catalog event.Catalog) (_ Object, writes []event.Write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	object, _ := p.get(key, catalog)
	if log, kept := p.writes[key]; kept {
		writes, log.read = slices.Clone(log.writes), len(log.writes)
		p.writes[key] = log
	}
	return object, writes
}

// Succeeded drops the writes that the attempt has read.
func (p *Partition) Succeeded(key event.Key) {
	if !p.service.KeepsWrites {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if log := p.writes[key]; log.read < len(log.writes) {
		p.writes[key] = writeLog{writes: log.writes[log.read:], seq: log.seq}
	} else {
		delete(p.writes, key)
	}
}
