package watcher

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// emit publishes an event, unless the stream says the same already. The write that caused it may be the zero one.
func (t *term) emit(ctx context.Context, subject string, e event.Event, sum digest, write event.Write) error {
	resource := e.Key.Resource
	if t.index.confirm(resource, subject, e.Change, sum) {
		t.metrics.unchanged.Inc()
		return nil
	}
	e.Observed = time.Now()
	header, body, err := e.Encode(t.writer.MaxBody())
	if errors.Is(err, event.ErrTooLarge) {
		// Silence would leave an old version standing as current.
		t.metrics.oversized.Inc()
		t.oversized.Store(&event.Event{Key: e.Key, Observed: e.Observed})
		t.Log.Error("Publishing an object as unknown: raise the broker's max_payload to 8MB", zap.Stringer("key", e.Key), zap.Error(err))
		if e.Object = stub(e); e.Change == event.Upsert {
			e.Change = event.OutOfScope
		}
		if t.index.confirm(resource, subject, e.Change, sum) {
			return nil
		}
		if header, body, err = e.Encode(t.writer.MaxBody()); err == nil {
			header[event.HeaderTooLarge] = []string{"true"}
		}
	}
	if err != nil {
		return err
	}
	header[protocol.HeaderDigest] = []string{sum.String()}
	if write.Action != "" {
		write.Observed = e.Observed
		t.addWrite(header, subject, write)
	}
	if e.Change == event.Delete {
		t.earlier.forget(subject)
	}
	msg := stream.Message{Subject: subject, Header: header, Data: body}
	old, _ := t.index.get(resource, subject)
	hash := protocol.Hash(msg)
	if err := t.publisher.enqueue(ctx, outgoing{msg, resource, hash - old.hash}); err != nil {
		return err
	}
	t.index.record(resource, subject, e.Change, sum, hash)
	return nil
}

// retire republishes the last known state of the subjects' objects as deleted or
// out of scope, unless the stream has them as out of scope already.
func (t *term) retire(ctx context.Context, changes map[string]event.Change) error {
	if err := t.publisher.flush(ctx); err != nil {
		return err
	}
	for subject, change := range changes {
		key, _ := event.ParseSubject(subject) // The index holds only subjects that parse.
		if entry, _ := t.index.get(key.Resource, subject); change == event.OutOfScope && entry.outOfScope && !entry.damaged {
			continue
		}
		e, err := t.lastEvent(ctx, subject)
		if err != nil {
			return err
		}
		if e.Change = change; e.Key.Name == "" {
			err = t.erase(ctx, subject, e)
		} else {
			err = t.emit(ctx, subject, e, digest{}, event.Write{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// erase is for a subject whose shortened name is all that is left, as no event of it could be read.
func (t *term) erase(ctx context.Context, subject string, e event.Event) error {
	e.Change = event.Delete
	if err := cmp.Or(t.emit(ctx, subject, e, digest{}, event.Write{}), t.publisher.flush(ctx)); err != nil {
		return err
	}
	return t.conn.Purge(ctx, subject, t.publisher.sequence())
}

// lastEvent makes do with the subject, if its message is lost or malformed.
func (t *term) lastEvent(ctx context.Context, subject string) (event.Event, error) {
	msg, _, err := t.conn.Last(ctx, subject)
	msg.Subject = subject
	e, malformed := msg.Event()
	if malformed != nil {
		e.Object = stub(e)
	}
	return e, err
}

// stub stands in for an object that cannot be carried.
func stub(e event.Event) []byte {
	id := identity{Namespace: e.Key.Namespace, Name: e.Key.Name, UID: e.UID, ResourceVersion: e.ResourceVersion}
	object, _ := json.Marshal(map[string]identity{"metadata": id}, lenient, json.OmitZeroStructFields(true)) // Strings always encode.
	return object
}
