// Package damage harms messages of the event stream, as a bad disk or a careless operator would.
package damage

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// Kind harms the last message of a subject.
type Kind func(ctx context.Context, js jetstream.JetStream, events jetstream.Stream, last *jetstream.RawStreamMsg) error

// Purge removes all of the subject's messages.
func Purge(ctx context.Context, _ jetstream.JetStream, events jetstream.Stream, last *jetstream.RawStreamMsg) error {
	return events.Purge(ctx, jetstream.WithPurgeSubject(last.Subject))
}

// Remove lets the message before it pass for the last.
func Remove(ctx context.Context, _ jetstream.JetStream, events jetstream.Stream, last *jetstream.RawStreamMsg) error {
	return events.DeleteMsg(ctx, last.Sequence)
}

// Null follows the message with a change that has its headers, and the body null.
func Null(change event.Change) Kind {
	return func(ctx context.Context, js jetstream.JetStream, _ jetstream.Stream, last *jetstream.RawStreamMsg) error {
		header := nats.Header{}
		for name, values := range last.Header {
			if strings.HasPrefix(name, "Switchyard-") {
				header[name] = values
			}
		}
		header.Set(event.HeaderChange, string(change))
		_, err := js.PublishMsg(ctx, &nats.Msg{Subject: last.Subject, Header: header, Data: []byte("null")})
		return err
	}
}
