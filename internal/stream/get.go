package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/switchyard-k8s/switchyard/event"
)

// These reads make no consumer, so they cost a replicated broker no proposal, and need no watcher's gate.

// concurrentGets hides the round trips of a distant broker.
const concurrentGets = 64

// Current returns the last message of each subject that matches the filter.
func (c *Conn) Current(ctx context.Context, name, filter string) ([]Message, error) {
	subjects, err := c.subjects(ctx, name, filter)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", filter, err)
	}
	msgs := make([]Message, len(subjects))
	gets, ctx := errgroup.WithContext(ctx)
	gets.SetLimit(concurrentGets)
	for i, subject := range subjects {
		gets.Go(func() error {
			raw, err := c.last(ctx, name, subject)
			msgs[i] = messageOf(raw)
			return err
		})
	}
	err = gets.Wait()
	return slices.DeleteFunc(msgs, func(msg Message) bool { return msg.Seq == 0 }), err
}

func (c *Conn) subjects(ctx context.Context, name, filter string) (subjects []string, _ error) {
	for {
		var page struct {
			Total int                   `json:"total"`
			State jetstream.StreamState `json:"state"`
		}
		request := &nats.Msg{Subject: apiPrefix + "STREAM.INFO." + name, Data: fmt.Appendf(nil, `{"subjects_filter":%q,"offset":%d}`, filter, len(subjects))}
		if err := call(ctx, c, request, &page); err != nil {
			return nil, err
		}
		if subjects = slices.AppendSeq(subjects, maps.Keys(page.State.Subjects)); len(subjects) >= page.Total || len(page.State.Subjects) == 0 {
			return subjects, nil
		}
	}
}

// Next returns the first message from a sequence on that matches the filter, or the zero message.
func (c *Conn) Next(ctx context.Context, name, filter string, from uint64) (Message, error) {
	raw, err := once(ctx, c, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		stream, err := c.handle(ctx, name)
		if err != nil {
			return nil, err
		}
		return stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(filter))
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, fmt.Errorf("read %s: %w", filter, err)
	}
	return messageOf(raw), nil
}

// Versions returns all messages of one subject, oldest first.
func (c *Conn) Versions(ctx context.Context, name, subject string) (msgs []Message, _ error) {
	for from := uint64(1); ; {
		msg, err := c.Next(ctx, name, subject, from)
		if err != nil || msg.Seq == 0 {
			return msgs, err
		}
		msgs, from = append(msgs, msg), msg.Seq+1
	}
}

// Last returns the current message of an object's subject.
func (c *Conn) Last(ctx context.Context, subject string) (msg Message, found bool, err error) {
	raw, err := c.last(ctx, event.Stream, subject)
	return messageOf(raw), raw != nil, err
}

func messageOf(raw *jetstream.RawStreamMsg) Message {
	if raw == nil {
		return Message{}
	}
	return Message{Subject: raw.Subject, Header: raw.Header, Data: raw.Data, Seq: raw.Sequence, Stored: raw.Time}
}

// IsMissing reports whether an error says that a stream does not exist.
func IsMissing(err error) bool { return hasErrorCode(err, jetstream.JSErrCodeStreamNotFound) }
