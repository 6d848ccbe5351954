package protocol

import (
	"time"

	"github.com/switchyard-k8s/switchyard/event"
)

// Question asks a replica how far it is with an object. Asking changes nothing.
type Question struct {
	Key event.Key `json:"key"`
	// Sequence is that of the object's last event, or 0 if it has none.
	Sequence    uint64 `json:"sequence,omitempty"`
	Incarnation string `json:"incarnation"`
}

// Answer is one replica's word.
type Answer struct {
	// Behind says that the replica's views have not reached the event, so that Keys may lack some.
	Behind bool `json:"behind,omitempty"`
	// WakesAll says that every key depends on the object.
	WakesAll bool `json:"wakesAll,omitempty"`
	// Keys are those that a change of the object has reconciled.
	Keys []event.Key `json:"keys,omitempty"`
	// Owned holds the progress of those that are this replica's.
	Owned []Progress `json:"owned,omitempty"`
	// Unready holds the lines of its /readyz.
	Unready []string `json:"unready,omitempty"`
}

// Phase is where a key stands with its owner.
type Phase string

// The phases.
const (
	// Done says that the last reconcile saw the event and did all that it asks for.
	Done Phase = "synced"
	// Partial says that it left something out, and Ignored that it chose to do nothing.
	Partial Phase = "partly served"
	Ignored Phase = "ignored"
	// Waiting says that the event has not been tried yet.
	Waiting Phase = "waiting"
	Running Phase = "running"
	// Returning says that the last reconcile asked to be called again.
	Returning Phase = "in progress"
	// Failing says that the last reconcile failed, and Listed that the key is on the stuck list too.
	Failing Phase = "failing"
	Listed  Phase = "stuck"
)

// Settled reports whether the last reconcile left nothing to wait for.
func (p Phase) Settled() bool { return p == Done || p == Partial || p == Ignored }

// Progress is what an owner knows of a key.
type Progress struct {
	Key   event.Key `json:"key"`
	Phase Phase     `json:"state"`
	// Attempts counts the failures in a row, of which Error was the last.
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
	// Since is when the oldest reason to reconcile arose.
	Since time.Time `json:"since,omitzero"`
	// NextRetry is unset while the key runs or waits only for a worker.
	NextRetry time.Time `json:"nextRetry,omitzero"`
	// Notes are what the last reconcile said, if it did not fail.
	Notes []Note `json:"notes,omitempty"`
}

// Note is a line of a reconciler's own.
type Note struct {
	// Phase is Done, Partial or Ignored.
	Phase Phase  `json:"state"`
	Text  string `json:"text"`
	// About is the object that it concerns, if that is not the key's own.
	About *event.Key `json:"about,omitempty"`
}
