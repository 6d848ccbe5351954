// Package timeline is an index of the changes that the stream holds, with their authors. It reads only headers.
package timeline

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// Change is one write.
type Change struct {
	Key event.Key `json:"key"`
	event.Write
	Sequence uint64 `json:"sequence"`
	// Before is the sequence of the version before, or 0 if the timeline has none.
	Before uint64 `json:"-"`
	// Bytes is the size of the version. It is 0 for a write that shares its message with a later one.
	Bytes int `json:"-"`
}

// object has its changes, oldest first.
type object struct {
	key event.Key
	// name is the key in lower case.
	name    string
	changes []*entry
	deleted bool
}

type entry struct {
	object      *object
	write       event.Write
	seq, before uint64
	bytes       int32
	// dropped says that the stream has let go of the version.
	dropped bool
}

func (e *entry) change() Change { return Change{e.object.key, e.write, e.seq, e.before, int(e.bytes)} }

// Timeline may be read while it is filled.
type Timeline struct {
	// history is the number of versions that the stream keeps of an object.
	history int

	mu       sync.RWMutex
	objects  map[event.Key]*object
	entries  []*entry
	dropped  int
	requests map[event.Key][]protocol.Request

	loaded  notify.Value[bool]
	audited atomic.Bool
}

// New returns an empty timeline of a stream.
func New(layout stream.Layout) *Timeline {
	return &Timeline{history: max(layout.History, 1), objects: map[event.Key]*object{}, requests: map[event.Key][]protocol.Request{}}
}

func (t *Timeline) add(key event.Key, msg stream.Message) {
	writes := event.Writes(msg.Header)
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.objects[key]
	if o == nil {
		o = &object{key: key, name: strings.ToLower(key.String())}
		t.objects[key] = o
	}
	o.deleted = event.Change(msg.Header.Get(event.HeaderChange)) == event.Delete
	last := &entry{}
	if len(o.changes) > 0 {
		last = o.changes[len(o.changes)-1]
	}
	for i, write := range writes {
		// A publish that was repeated stores an event twice.
		if slices.ContainsFunc(o.changes, func(e *entry) bool {
			return e.write.Observed.Equal(write.Observed) && e.write.Action == write.Action && e.write.ResourceVersion == write.ResourceVersion
		}) {
			continue
		}
		e := &entry{object: o, write: write, seq: msg.Seq, before: last.seq}
		if i == len(writes)-1 {
			size, _ := strconv.ParseInt(msg.Header.Get(nats.MsgSize), 10, 32) // Without it there is no diff.
			e.bytes = int32(size)
		}
		protocol.Attribute(&e.write, t.requests[key])
		o.changes, t.entries = append(o.changes, e), append(t.entries, e)
	}
	t.trim(o)
}

// trim follows the stream in dropping an object's oldest versions.
func (t *Timeline) trim(o *object) {
	first := len(o.changes)
	for versions := 0; first > 0; first-- {
		if first == len(o.changes) || o.changes[first-1].seq != o.changes[first].seq {
			if versions++; versions > t.history {
				break
			}
		}
	}
	for _, e := range o.changes[:first] {
		e.dropped = true
	}
	o.changes = slices.Delete(o.changes, 0, first)
	if t.dropped += first; t.dropped > len(t.entries)/2 {
		t.entries, t.dropped = slices.DeleteFunc(t.entries, func(e *entry) bool { return e.dropped }), 0
	}
}

func (t *Timeline) addRequest(msg stream.Message) {
	key, err := event.ParseSubject(strings.TrimPrefix(msg.Subject, stream.AuthorPrefix))
	if err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	requests := protocol.AppendRequest(t.requests[key], msg)
	t.requests[key] = requests[max(len(requests)-stream.AuthorsPerObject, 0):]
	if o := t.objects[key]; o != nil {
		for _, e := range o.changes {
			protocol.Attribute(&e.write, requests)
		}
	}
}

// Size returns the number of objects, deleted ones included.
func (t *Timeline) Size() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.objects)
}
