package watcher

import (
	"context"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// index is what the stream should say of each object once the publisher has caught up.
type index struct {
	mu        sync.Mutex
	resources map[event.Resource]map[string]indexEntry
	// tombstones holds hashes of the subjects of deleted objects, which are kept only to be counted.
	tombstones map[uint64]struct{}
	seed       maphash.Seed
	lists      uint32
	damaged    int
}

type indexEntry struct {
	digest digest
	// hash is the entry's share of its checksum.
	hash uint32
	// listed is the last list that had the object.
	listed uint32
	// stamp is zero until this term has read the object from the API server.
	stamp      stamp
	outOfScope bool
	// damaged says that the stream says something else.
	damaged bool
}

func newIndex() *index {
	return &index{resources: map[event.Resource]map[string]indexEntry{}, tombstones: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// scan calls each for the last message of every object's subject. It reads
// the bodies of the named resources, or else the headers of all.
func (t *term) scan(ctx context.Context, resources []event.Resource, each func(event.Key, stream.Message)) error {
	feed := stream.Feed{Stream: event.Stream, Consumer: stream.WatcherGroup.Census(t.slot), Incarnation: t.layout.Incarnation}
	if feed.HeadersOnly = len(resources) == 0; feed.HeadersOnly {
		resources = []event.Resource{event.AllResources}
	}
	for _, resource := range resources {
		feed.Filters = append(feed.Filters, resource.Filter(event.AllPartitions))
	}
	_, err := t.conn.Load(ctx, feed, func(msg stream.Message) {
		// Services skip any other spelling. A shortened name cannot be told from the subject.
		key, err := event.ParseSubject(msg.Subject)
		if err == nil && partitionOf(msg.Subject) < t.layout.Partitions && (key.Name == "" || key.Subject(t.layout.Partitions) == msg.Subject) {
			each(key, msg)
		}
	})
	return err
}

// partitionOf takes a subject that parses. One that names no partition gets a number above all.
func partitionOf(subject string) int {
	partition, err := strconv.ParseUint(strings.SplitN(subject, ".", 5)[3], 10, 8)
	if err != nil {
		return stream.MaxPartitions
	}
	return int(partition)
}

// loadIndex returns the checksums of what it read.
func (t *term) loadIndex(ctx context.Context) (protocol.Checksums, error) {
	sums := protocol.Checksums{}
	return sums, t.scan(ctx, nil, func(key event.Key, msg stream.Message) {
		var sum digest
		if msg.Header.Get(event.HeaderFormat) == event.Format {
			sum = parseDigest(msg.Header.Get(protocol.HeaderDigest))
		}
		old, _ := t.index.get(key.Resource, msg.Subject)
		hash := protocol.Hash(msg)
		sums.Add(key.Resource, partitionOf(msg.Subject), t.layout.Partitions, hash-old.hash)
		t.index.record(key.Resource, msg.Subject, event.Change(msg.Header.Get(event.HeaderChange)), sum, hash)
	})
}

// beginList returns a number above that of every entry so far.
func (x *index) beginList() uint32 {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lists++
	return x.lists
}

func (x *index) get(resource event.Resource, subject string) (indexEntry, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry, known := x.resources[resource][subject]
	return entry, known
}

func (x *index) record(resource event.Resource, subject string, change event.Change, sum digest, hash uint32) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.resources[resource][subject].damaged {
		x.damaged--
	}
	if change == event.Delete {
		delete(x.resources[resource], subject)
		x.tombstones[maphash.String(x.seed, subject)] = struct{}{}
		return
	}
	x.put(resource, subject, indexEntry{digest: sum, hash: hash, outOfScope: change == event.OutOfScope, listed: x.lists})
}

func (x *index) put(resource event.Resource, subject string, entry indexEntry) {
	if x.resources[resource] == nil {
		x.resources[resource] = map[string]indexEntry{}
	}
	x.resources[resource][subject] = entry
	delete(x.tombstones, maphash.String(x.seed, subject))
}

// markDamaged has the next list publish the subject again, if it is still meant
// to have the hash. It reports whether that is news.
func (x *index) markDamaged(resource event.Resource, subject string, hash uint32) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry := x.resources[resource][subject]
	if entry.hash != hash || entry.damaged {
		return false
	}
	entry.damaged = true
	x.damaged++
	x.put(resource, subject, entry)
	return true
}

// confirm reports whether the stream says this already, and if so counts the object as listed.
func (x *index) confirm(resource event.Resource, subject string, change event.Change, sum digest) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry, known := x.resources[resource][subject]
	if !known || entry.damaged || change == event.Delete || entry.digest != sum || entry.outOfScope != (change == event.OutOfScope) {
		return false
	}
	entry.listed = x.lists
	x.resources[resource][subject] = entry
	return true
}

// restamp notes the latest version that was read, published or not.
func (x *index) restamp(resource event.Resource, subject string, latest stamp) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if entry, known := x.resources[resource][subject]; known {
		entry.stamp = latest
		x.resources[resource][subject] = entry
	}
}

// find returns the resource's entries that satisfy want, by subject.
func (x *index) find(resource event.Resource, want func(indexEntry) bool) map[string]indexEntry {
	x.mu.Lock()
	defer x.mu.Unlock()
	found := map[string]indexEntry{}
	for subject, entry := range x.resources[resource] {
		if want(entry) {
			found[subject] = entry
		}
	}
	return found
}

// hashes returns those of the named resources, or of all, by subject.
func (x *index) hashes(resources []event.Resource) map[string]uint32 {
	x.mu.Lock()
	defer x.mu.Unlock()
	hashes := map[string]uint32{}
	for resource, entries := range x.resources {
		if len(resources) == 0 || slices.Contains(resources, resource) {
			for subject, entry := range entries {
				hashes[subject] = entry.hash
			}
		}
	}
	return hashes
}

// forgetTombstones is for before they are read again.
func (x *index) forgetTombstones() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.tombstones = map[uint64]struct{}{}
}

// noteTombstone counts one that is on the stream, unless the object has come back.
func (x *index) noteTombstone(resource event.Resource, subject string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, back := x.resources[resource][subject]; !back {
		x.tombstones[maphash.String(x.seed, subject)] = struct{}{}
	}
}

// size returns the number of objects, and of the subjects that the stream must have.
func (x *index) size() (objects, subjects int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, entries := range x.resources {
		objects += len(entries)
	}
	return objects, objects - x.damaged + len(x.tombstones)
}
