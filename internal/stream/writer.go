package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// MaxBatch is the most messages that one call of Writer.Publish takes.
const MaxBatch = 512

// headerRoom is the part of the broker's payload limit that is kept for headers.
const headerRoom = 2048

var (
	// ErrDeposed reports that another writer has claimed the stream.
	ErrDeposed = errors.New("another watcher has taken over the stream")
	// ErrContentsLost reports a stream that lacks messages which it had acknowledged.
	ErrContentsLost = errors.New("the event stream has lost messages")
)

// IsFinal reports whether an error of a writer means that it can never publish again.
func IsFinal(err error) bool {
	return slices.ContainsFunc([]error{ErrDeposed, ErrContentsLost, ErrReincarnated, ErrNoStream, ErrRepartitioning, nats.ErrMaxPayload},
		func(final error) bool { return errors.Is(err, final) })
}

// Writer is the right to publish state, which one watcher has at a time.
//
// A writer claims the stream with a message on the epoch subject. Each of its
// publishes is conditional on that message still being the subject's last, so
// the broker refuses all of them once another writer has claimed.
type Writer struct {
	conn        *Conn
	id          string
	incarnation string

	mu sync.Mutex
	claim
	// unsure is set while a publish of unknown fate may still land.
	unsure bool
}

// claim is what a writer knows of its stream.
type claim struct {
	epoch, lastSeq uint64
	replicas       int
}

// Claim deposes the current writer. It asks entitled at the last moment, so
// that a process which froze on its way here cannot depose its successor.
func (c *Conn) Claim(ctx context.Context, layout Layout, entitled func() error) (*Writer, error) {
	w := &Writer{conn: c, id: rand.Text(), incarnation: layout.Incarnation, claim: claim{replicas: layout.Replicas}}
	previous, err := c.last(ctx, event.Stream, w.epochSubject())
	if err != nil {
		return nil, err
	}
	if previous != nil {
		w.epoch = previous.Sequence
	}
	if err := entitled(); err != nil {
		return nil, err
	}
	return w, w.advanceEpoch(ctx)
}

// CheckIntact returns ErrContentsLost unless the stream holds a writer's epoch,
// which a purge removes, and still reaches the sequence.
func (c *Conn) CheckIntact(ctx context.Context, incarnation string, reaching uint64) error {
	epoch, err := c.last(ctx, event.Stream, EpochPrefix+incarnation)
	if err != nil {
		return err
	}
	layout, err := c.Layout(ctx)
	if err == nil && (epoch == nil || layout.LastSeq < reaching) {
		return ErrContentsLost
	}
	return err
}

// ClaimedSince reports whether a writer has claimed the stream after the sequence.
func (c *Conn) ClaimedSince(ctx context.Context, incarnation string, sequence uint64) (bool, error) {
	epoch, err := c.last(ctx, event.Stream, EpochPrefix+incarnation)
	return epoch == nil || epoch.Sequence > sequence, err
}

// The incarnation in the subject keeps a sequence that recurs in a new stream
// from passing for the old epoch.
func (w *Writer) epochSubject() string { return EpochPrefix + w.incarnation }

// Incarnation returns that of the stream that was claimed.
func (w *Writer) Incarnation() string { return w.incarnation }

// MaxBody returns the size of the largest body that the broker takes.
func (w *Writer) MaxBody() int { return int(w.conn.nc.MaxPayload()) - headerRoom }

// LastSeq returns the sequence of the last acknowledged publish.
func (w *Writer) LastSeq() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastSeq
}

// Publish stores one or more messages of distinct subjects. After an error any of them may
// have been stored, but none will be stored after a later publish.
func (w *Writer) Publish(ctx context.Context, msgs []Message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unsure {
		found, err := w.verify(ctx, w.claim)
		if err != nil {
			return err
		}
		w.claim = found
		if err := w.advanceEpoch(ctx); err != nil {
			return err
		}
	}
	err := w.conn.request(ctx, func(ctx context.Context) error {
		if w.replicas > 1 && len(msgs) > 1 {
			return w.publishAtomically(ctx, msgs)
		}
		return w.publishPipelined(ctx, msgs)
	})
	if w.unsure = err != nil; w.unsure {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}

// Verify checks that the writer still holds a stream that has all it was given. Publishes go on meanwhile.
func (w *Writer) Verify(ctx context.Context) error {
	w.mu.Lock()
	known := w.claim
	w.mu.Unlock()
	found, err := w.verify(ctx, known)
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.replicas = found.replicas
	}
	return err
}

func (w *Writer) verify(ctx context.Context, known claim) (claim, error) {
	epoch, err := w.conn.last(ctx, event.Stream, w.epochSubject())
	layout, layoutErr := w.conn.Layout(ctx)
	switch {
	case layoutErr != nil:
		return known, layoutErr
	case layout.Incarnation != w.incarnation:
		return known, ErrReincarnated
	case err != nil:
		return known, err
	case epoch == nil, epoch.Sequence < known.epoch, layout.LastSeq < known.lastSeq:
		return known, ErrContentsLost
	case string(epoch.Data) != w.id:
		return known, ErrDeposed
	}
	// The epoch is ahead of ours if we advanced it and the reply was lost.
	return claim{epoch: epoch.Sequence, lastSeq: known.lastSeq, replicas: layout.Replicas}, nil
}

func (w *Writer) advanceEpoch(ctx context.Context) error {
	msg := &nats.Msg{Subject: w.epochSubject(), Header: nats.Header{event.HeaderFormat: {event.Format}}, Data: []byte(w.id)}
	seq, err := w.conn.publish(ctx, msg, jetstream.WithExpectLastSequencePerSubject(w.epoch))
	if err == nil {
		w.epoch, w.lastSeq = seq, seq
	}
	return err
}

// publishPipelined fences every message. Only an unreplicated stream allows
// that with several in flight, and there it is far faster than an atomic batch,
// which is staged on disk. It asks for two acknowledgements: the sequences of
// the first and the last show whether all between were stored.
func (w *Writer) publishPipelined(ctx context.Context, msgs []Message) error {
	var ends []jetstream.PubAckFuture
	for i, msg := range msgs {
		if i > 0 && i < len(msgs)-1 {
			if err := w.conn.nc.PublishMsg(w.fenced(outgoing(msg))); err != nil {
				return err
			}
			continue
		}
		future, err := w.conn.js.PublishMsgAsync(w.fenced(outgoing(msg)), jetstream.WithRetryAttempts(0))
		if err != nil {
			return err
		}
		ends = append(ends, future)
	}
	var sequences []uint64
	for _, future := range ends {
		select {
		case ack := <-future.Ok():
			if err := w.acknowledged(ack.Sequence, ack.Sequence); err != nil {
				return err
			}
			sequences = append(sequences, ack.Sequence)
		case err := <-future.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if stored := sequences[len(sequences)-1] - sequences[0] + 1; stored != uint64(len(msgs)) {
		return fmt.Errorf("the broker stored %d messages where we sent %d", stored, len(msgs))
	}
	return nil
}

// publishAtomically fences the first message of a batch that is stored whole or not at all.
func (w *Writer) publishAtomically(ctx context.Context, msgs []Message) error {
	batch := rand.Text()
	member := func(i int) *nats.Msg {
		msg := outgoing(msgs[i])
		msg.Header.Set("Nats-Batch-Id", batch)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == 0 {
			w.fenced(msg)
		}
		return msg
	}
	for i := range len(msgs) - 1 {
		if err := w.conn.nc.PublishMsg(member(i)); err != nil {
			return err
		}
	}
	commit := member(len(msgs) - 1)
	commit.Header.Set("Nats-Batch-Commit", "1")
	ack, err := w.conn.js.PublishMsg(ctx, commit, jetstream.WithRetryAttempts(0))
	if err != nil {
		return err
	}
	return w.acknowledged(ack.Sequence-uint64(len(msgs)-1), ack.Sequence)
}

// acknowledged notices a broker that gives out sequences for a second time.
func (w *Writer) acknowledged(first, last uint64) error {
	if first <= w.lastSeq {
		return ErrContentsLost
	}
	w.lastSeq = last
	return nil
}

func (w *Writer) fenced(msg *nats.Msg) *nats.Msg {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.epoch, 10))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.epochSubject())
	return msg
}

// outgoing copies the header, which a retry must find as it was.
func outgoing(msg Message) *nats.Msg {
	return &nats.Msg{Subject: msg.Subject, Header: maps.Clone(msg.Header), Data: msg.Data}
}

// Purge removes a subject's messages up to and including seq.
func (c *Conn) Purge(ctx context.Context, subject string, seq uint64) error {
	return c.onEvents(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(seq+1))
	})
}
