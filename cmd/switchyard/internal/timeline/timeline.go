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
	// Sequence is 0 if the stream no longer has the version.
	Sequence uint64 `json:"sequence,omitempty"`
	// Before is the sequence of the version before, or 0 if the timeline has none.
	Before uint64 `json:"-"`
	// Bytes is the size of the version. It is 0 for a write that shares its message with a later one.
	Bytes int `json:"-"`
}

// keptChanges is how many of an object's a timeline keeps, and apart from those how many of its status: more than a stream does by default.
const keptChanges = 16

// object has its changes, oldest first.
type object struct {
	key event.Key
	// name is the key in lower case.
	name    string
	changes []*entry
	deleted bool
	// seq is that of its last message.
	seq uint64
}

type entry struct {
	object      *object
	write       event.Write
	seq, before uint64
	bytes       int32
	// dropped says that the object has too many later ones.
	dropped bool
}

func (e *entry) change() Change { return Change{e.object.key, e.write, e.seq, e.before, int(e.bytes)} }

// Timeline may be read while it is filled.
type Timeline struct {
	// kept is keptChanges, or more if the stream keeps more.
	kept int

	mu      sync.RWMutex
	objects map[event.Key]*object
	// entries are in the order of their times, once it is loaded.
	entries []*entry
	dropped int
	// arrived holds the entries that a tail has yet to take. It is nil without one.
	arrived  []*entry
	requests map[event.Key][]protocol.Request

	loaded  notify.Value[bool]
	audited atomic.Bool
}

// New returns an empty timeline of a stream.
func New(layout stream.Layout) *Timeline {
	return &Timeline{kept: max(layout.History, keptChanges), objects: map[event.Key]*object{}, requests: map[event.Key][]protocol.Request{}}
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
	// The message's own go first, since what is earlier may be among them.
	for i, write := range writes {
		e := &entry{object: o, write: write, seq: msg.Seq, before: o.seq}
		if i == len(writes)-1 {
			size, _ := strconv.ParseInt(msg.Header.Get(nats.MsgSize), 10, 32) // Without it there is no diff.
			e.bytes = int32(size)
		}
		t.insert(e)
	}
	for _, write := range event.EarlierWrites(msg.Header) {
		t.insert(&entry{object: o, write: write})
	}
	o.seq = msg.Seq
	t.trim(o, true)
	t.trim(o, false)
}

// insert skips a write that it has, as after a publish that was repeated.
func (t *Timeline) insert(e *entry) {
	o := e.object
	if slices.ContainsFunc(o.changes, func(other *entry) bool { return other.write.Is(e.write) }) {
		return
	}
	protocol.Attribute(&e.write, t.requests[o.key])
	if o.changes = inOrder(o.changes, e); t.Loaded() {
		t.entries = inOrder(t.entries, e)
	} else {
		t.entries = append(t.entries, e)
	}
	if t.arrived != nil {
		t.arrived = append(t.arrived, e)
	}
}

func byTime(a, b *entry) int { return a.write.Observed.Compare(b.write.Observed) }

// inOrder looks from the end, where nearly all belong.
func inOrder(entries []*entry, e *entry) []*entry {
	i := len(entries)
	for i > 0 && byTime(entries[i-1], e) > 0 {
		i--
	}
	return slices.Insert(entries, i, e)
}

// trim drops an object's oldest changes of the status, or its oldest others.
func (t *Timeline) trim(o *object, status bool) {
	room := t.kept
	for _, e := range slices.Backward(o.changes) {
		if (e.write.Action == event.StatusUpdated) == status {
			if room--; room < 0 {
				e.dropped, t.dropped = true, t.dropped+1
			}
		}
	}
	isDropped := func(e *entry) bool { return e.dropped }
	if o.changes = slices.DeleteFunc(o.changes, isDropped); t.dropped > len(t.entries)/2 {
		t.entries, t.dropped = slices.DeleteFunc(t.entries, isDropped), 0
	}
}

func (t *Timeline) finishLoad() {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortStableFunc(t.entries, byTime)
	t.loaded.Store(true)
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
