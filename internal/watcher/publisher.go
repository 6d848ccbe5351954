package watcher

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// maxPendingBytes bounds what waits for the broker. Beyond it lists and watches
// pause, and the API server, which keeps the state anyway, is the buffer.
const maxPendingBytes = 4 << 20

// publisher sends messages in batches, and only the newest of each subject.
type publisher struct {
	term    *term
	arrived notify.Bell
	// published counts the places in the queue that have been acknowledged.
	published notify.Value[uint64]
	failing   atomic.Bool

	mu      sync.Mutex
	order   []string
	pending map[string]outgoing
	bytes   notify.Value[int]
	queued  uint64
	// stated describes the stream as of the last acknowledged batch, and inFlight says that another is under way.
	stated   protocol.Statement
	inFlight bool
}

// outgoing is a message, with what it does to its resource's checksum.
type outgoing struct {
	stream.Message
	resource event.Resource
	delta    uint32
}

func newPublisher(t *term) *publisher {
	return &publisher{term: t, arrived: notify.NewBell(), pending: map[string]outgoing{}}
}

// enqueue blocks while the queue is full.
func (p *publisher) enqueue(ctx context.Context, msg outgoing) error {
	if _, err := p.bytes.Await(ctx, func(bytes int) bool { return bytes < maxPendingBytes }); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	replaced, waiting := p.pending[msg.Subject]
	if !waiting {
		p.order = append(p.order, msg.Subject)
		p.queued++
	} else {
		carryWrites(replaced.Header, msg.Header)
	}
	msg.delta += replaced.delta
	p.pending[msg.Subject] = msg
	p.bytes.Store(p.bytes.Load() + len(msg.Data) - len(replaced.Data))
	p.arrived.Ring()
	return nil
}

// flush waits until all that is queued now is on the stream.
func (p *publisher) flush(ctx context.Context) error {
	p.mu.Lock()
	queued := p.queued
	p.mu.Unlock()
	_, err := p.published.Await(ctx, func(published uint64) bool { return published >= queued })
	return err
}

func (p *publisher) backlog() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queued - p.published.Load()
}

// run rides out outages. It returns when the right to publish is gone.
func (p *publisher) run(ctx context.Context) error {
	t := p.term
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer t.Health.Report(partPublisher, nil)
	for {
		taken := p.take()
		if len(taken) == 0 {
			select {
			case <-p.arrived:
				continue
			case <-ctx.Done():
				return nil
			}
		}
		batch := make([]stream.Message, len(taken))
		for i, msg := range taken {
			batch[i] = msg.Message
		}
		err := reconnect.Retry(ctx, func(ctx context.Context) error { return t.writer.Publish(ctx, batch) }, func(err error) {
			if stream.IsFinal(err) {
				fail(err)
				return
			}
			p.failing.Store(true)
			t.metrics.publishErrors.Inc()
			t.Health.Report(partPublisher, err)
		})
		if err != nil {
			return err
		}
		if p.failing.Swap(false) {
			t.Health.Report(partPublisher, nil)
		}
		for _, msg := range batch {
			t.metrics.published[event.Change(msg.Header.Get(event.HeaderChange))].Inc()
		}
		p.stored(taken, t.writer.LastSeq())
		p.published.Store(p.published.Load() + uint64(len(batch)))
	}
}

func (p *publisher) take() []outgoing {
	p.mu.Lock()
	defer p.mu.Unlock()
	batch := make([]outgoing, min(len(p.order), stream.MaxBatch))
	bytes := p.bytes.Load()
	for i := range batch {
		batch[i] = p.pending[p.order[i]]
		delete(p.pending, p.order[i])
		bytes -= len(batch[i].Data)
	}
	p.order, p.inFlight = p.order[len(batch):], len(batch) > 0
	p.bytes.Store(bytes)
	return batch
}

func (p *publisher) stored(batch []outgoing, sequence uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, msg := range batch {
		p.stated.Checksums.Add(msg.resource, partitionOf(msg.Subject), p.term.layout.Partitions, msg.delta)
	}
	p.stated.Sequence, p.inFlight = sequence, false
}

// sequence returns that of the last acknowledged batch.
func (p *publisher) sequence() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stated.Sequence
}

// statement says what the stream should hold of the resources. With nothing under
// way that goes up to end, which was read before, so that it covers whatever others have written.
func (p *publisher) statement(resources []event.Resource, end uint64) protocol.Statement {
	p.mu.Lock()
	defer p.mu.Unlock()
	statement := protocol.Statement{Sequence: p.stated.Sequence, Checksums: protocol.Checksums{}}
	if !p.inFlight {
		statement.Sequence = max(statement.Sequence, end)
	}
	for _, resource := range resources {
		statement.Checksums[resource] = append([]uint32{}, p.stated.Checksums[resource]...)
	}
	return statement
}
