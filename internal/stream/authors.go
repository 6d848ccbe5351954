package stream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// The authors' stream drops its oldest records beyond any of these.
const (
	AuthorsPerObject = 64
	maxAuthors       = 1_000_000
	authorRetention  = 7 * 24 * time.Hour
)

// AuthorSubject returns where the requests about an object are kept.
func AuthorSubject(key event.Key) string { return AuthorPrefix + key.Subject(1) }

// EnsureAuthorStream creates or updates it.
func (c *Conn) EnsureAuthorStream(ctx context.Context, settings Settings) error {
	return c.ensureStream(ctx, settings, jetstream.StreamConfig{
		Name:              AuthorStream,
		Description:       "Switchyard: who asked for each write, from the API server's audit events",
		Subjects:          []string{AuthorPrefix + ">"},
		MaxMsgsPerSubject: AuthorsPerObject,
		MaxMsgs:           maxAuthors,
		MaxAge:            authorRetention,
		Metadata:          map[string]string{metaFormat: event.Format},
	})
}

// HasAuthorStream reports whether audit events are received.
func (c *Conn) HasAuthorStream(ctx context.Context) (bool, error) {
	_, err := c.streamInfo(ctx, AuthorStream)
	if IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}
