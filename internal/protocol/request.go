package protocol

import (
	"context"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	// clockSkew is how far the API server's clock may be from the watcher's.
	clockSkew = time.Second
	// watchDelay is how long after its request a write may be seen, for a match by time.
	watchDelay = 2 * time.Second
	// RequestLead is how long before a write is seen a reader starts to look for its request. A Pod's deletion can take long.
	RequestLead = 10 * time.Minute
)

// Request is what is kept of an audit event: who had the API server do what to an object.
type Request struct {
	Action event.Action `json:"action"`
	// UID and ResourceVersion are those of the response, if the audit policy includes it.
	UID             string    `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	User            string    `json:"user"`
	As              string    `json:"as,omitempty"`
	Received        time.Time `json:"received"`
	Completed       time.Time `json:"completed"`
}

// Attribute gives a write its user, if one of its object's requests shows who that is.
func Attribute(write *event.Write, requests []Request) {
	var made, likely *Request
	ambiguous, born := false, bornAfter(*write, requests)
	for i, r := range requests {
		switch {
		case r.Received.After(write.Observed.Add(clockSkew)):
		case r.made(*write):
			// A later request that changed nothing, or that only ended a deletion, is answered with the same version.
			if made == nil || r.Completed.Before(made.Completed) {
				made = &requests[i]
			}
		case r.mayHaveMade(*write, born):
			ambiguous = ambiguous || (likely != nil && (likely.User != r.User || likely.As != r.As))
			if likely == nil || r.Completed.Before(likely.Completed) {
				likely = &requests[i]
			}
		}
	}
	// An eviction's answer names no object, and a kubelet's delete follows it.
	evicted := write.Action == event.Deleted && made != nil && likely != nil && likely.Completed.Before(made.Completed)
	switch {
	case made != nil && !evicted:
		write.User, write.As, write.Probable = made.User, made.As, false
	case likely != nil && !ambiguous:
		write.User, write.As, write.Probable = likely.User, likely.As, true
	default:
		write.User, write.As, write.Probable = "", "", false
	}
}

func (r Request) made(write event.Write) bool {
	switch write.Action {
	case event.Created, event.Deleted:
		return r.Action == write.Action && r.UID != "" && r.UID == write.UID
	case event.Updated, event.StatusUpdated:
		return !write.Merged && r.canCause(write.Action) && r.ResourceVersion != "" && r.ResourceVersion == write.ResourceVersion
	default:
		return false
	}
}

func (r Request) mayHaveMade(write event.Write, born time.Time) bool {
	isTimely := write.Observed.Before(r.Completed.Add(watchDelay))
	if write.Action == event.Deleted { // A Pod may take long to go.
		isTimely = r.Completed.After(born) && write.Observed.Before(r.Completed.Add(RequestLead))
	}
	return r.UID == "" && !write.Merged && r.canCause(write.Action) && isTimely
}

// bornAfter returns the last time before a write at which the name was created, or was another object's.
func bornAfter(write event.Write, requests []Request) (born time.Time) {
	for _, r := range requests {
		if (r.Action == event.Created || (r.UID != "" && r.UID != write.UID)) && r.Completed.After(born) && r.Completed.Before(write.Observed) {
			born = r.Completed
		}
	}
	return born
}

// canCause allows for a delete that only marks its object, and for a write to the status that carries annotations.
func (r Request) canCause(action event.Action) bool {
	return r.Action == action || (action == event.Updated && (r.Action == event.Deleted || r.Action == event.StatusUpdated))
}

// Identify gives the writes their users. The feed selects their resources on the authors' stream.
// It reports false if no audit events are received.
func Identify(ctx context.Context, conn *stream.Conn, feed stream.Feed, writes map[event.Key][]event.Write) (audited bool, err error) {
	if audited, err = conn.HasAuthorStream(ctx); !audited || len(writes) == 0 {
		return audited, err
	}
	requests := map[string][]Request{}
	feed.History, feed.Since = true, time.Now()
	for key, ofKey := range writes {
		requests[stream.AuthorSubject(key)] = nil
		for _, write := range ofKey {
			if from := write.Observed.Add(-RequestLead); from.Before(feed.Since) {
				feed.Since = from
			}
		}
	}
	_, err = conn.Load(ctx, feed, func(msg stream.Message) {
		if found, wanted := requests[msg.Subject]; wanted {
			requests[msg.Subject] = AppendRequest(found, msg)
		}
	})
	if err != nil {
		return true, err
	}
	for key, ofKey := range writes {
		for i := range ofKey {
			Attribute(&ofKey[i], requests[stream.AuthorSubject(key)])
		}
	}
	return true, nil
}

// RequestsOf returns those about one object. There are none if no audit events are received.
func RequestsOf(ctx context.Context, conn *stream.Conn, key event.Key) (requests []Request, _ error) {
	msgs, err := conn.Versions(ctx, stream.AuthorStream, stream.AuthorSubject(key))
	if stream.IsMissing(err) {
		return nil, nil
	}
	for _, msg := range msgs {
		requests = AppendRequest(requests, msg)
	}
	return requests, err
}

// AppendRequest adds a message of the authors' stream. One that cannot be read names nobody.
func AppendRequest(requests []Request, msg stream.Message) []Request {
	if request, err := stream.DecodeRecord[Request](msg); err == nil {
		return append(requests, request)
	}
	return requests
}
