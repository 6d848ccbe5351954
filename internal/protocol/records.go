// Package protocol holds the records that Switchyard's programs exchange beside
// events: the watcher's status, a service's unfinished work, and questions about a key.
package protocol

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	maxErrorBytes = 2048
	// clearedTTL gives every replica time to see that a record was cleared.
	clearedTTL = 10 * time.Minute
)

// List is one of a group's kinds of records.
type List string

// The lists.
const (
	Stuck List = "stuck"
	Wakes List = "wake"
	Held  List = "held"
)

// Record is an entry of a list. A wake-up holds only the key, and a held delete the time too.
type Record struct {
	Key       event.Key `json:"key"`
	Error     string    `json:"error,omitempty"`
	Permanent bool      `json:"permanent,omitempty"`
	Attempts  int       `json:"attempts,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	NextRetry time.Time `json:"nextRetry,omitzero"`
	// Held marks a held delete. That is also Cleared, or the first release would take it for a stuck key and run it.
	Held bool `json:"held,omitempty"`
	// Released says that the operator has allowed a held delete.
	Released bool `json:"released,omitempty"`
	// Cleared marks a record that no longer holds and is about to expire.
	Cleared bool `json:"cleared,omitempty"`
}

// Hold returns the record of a delete that is held from now on.
func Hold(key event.Key) Record {
	return Record{Key: key, Since: time.Now(), Held: true, Cleared: true}
}

// InForce reports whether the record still holds.
func (r Record) InForce() bool { return !r.Cleared || r.Held }

// Prefix starts the subjects of the group's records on the list.
func (l List) Prefix(group stream.Group) string { return group.WorkPrefix() + string(l) + "." }

// Subject returns where the group keeps the key's record.
func (l List) Subject(group stream.Group, key event.Key) string {
	return l.Prefix(group) + token(key)
}

// ErrorSubject returns where the group keeps a stuck key's record with its error.
func ErrorSubject(group stream.Group, key event.Key) string { return group.ErrorPrefix() + token(key) }

func token(key event.Key) string {
	sum := sha256.Sum256([]byte(string(key.Resource) + "\x00" + key.Namespace + "\x00" + key.Name))
	return hex.EncodeToString(sum[:16])
}

func listOf(subject string) List {
	tokens := strings.Split(subject, ".")
	return List(tokens[min(3, len(tokens)-1)])
}

// ErrorText returns as much of an error as a record holds, or "" for nil.
func ErrorText(err error) string {
	if err == nil {
		return ""
	}
	return Clip(err.Error(), maxErrorBytes)
}

// Clip cuts a text that has more than so many bytes.
func Clip(text string, bytes int) string {
	if len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return text
}

// Lists writes a group's records.
type Lists struct {
	Conn  *stream.Conn
	Group stream.Group
}

// Put writes the entry if its revision is the stored one, or [stream.AnyRevision].
func (l Lists) Put(ctx context.Context, entry Entry) error {
	var ttl time.Duration
	if !entry.InForce() {
		ttl = clearedTTL
	}
	record, withError := entry.Record, entry.Record
	record.Error = ""
	putError := func() error {
		_, err := stream.Put(ctx, l.Conn, ErrorSubject(l.Group, entry.Key), withError, stream.AnyRevision, ttl)
		if errors.Is(err, stream.ErrNoTaker) { // The list matters more, and each retry brings the error again.
			return nil
		}
		return err
	}
	// The error is there for as long as the key is listed.
	if entry.List == Stuck && !entry.Cleared {
		if err := putError(); err != nil {
			return err
		}
	}
	_, err := stream.Put(ctx, l.Conn, entry.List.Subject(l.Group, entry.Key), record, entry.Revision, ttl)
	if err == nil && entry.List == Stuck && entry.Cleared {
		return putError()
	}
	return err
}

// UnfinishedKeys returns the keys that any service has listed as stuck or woken.
func UnfinishedKeys(ctx context.Context, conn *stream.Conn) ([]event.Key, error) {
	keys := map[string]event.Key{}
	feed := stream.ToolFeed(stream.RecordStream, Stuck.Prefix(stream.AllGroups)+"*", Wakes.Prefix(stream.AllGroups)+"*")
	_, err := conn.Load(ctx, feed, func(msg stream.Message) {
		delete(keys, msg.Subject)
		if record, err := stream.DecodeRecord[Record](msg); err == nil && record.InForce() && !stream.GroupOf(msg.Subject).IsDryRun() {
			keys[msg.Subject] = record.Key
		}
	})
	return slices.Collect(maps.Values(keys)), err
}

// Wake durably asks the key's owner, present or future, to reconcile it at once.
func Wake(ctx context.Context, conn *stream.Conn, group stream.Group, key event.Key) error {
	return Lists{conn, group}.Put(ctx, Entry{Record{Key: key}, Wakes, stream.AnyRevision})
}
