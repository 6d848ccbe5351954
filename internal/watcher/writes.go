package watcher

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/lru"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	// A watch's latest versions are kept, as most objects that change do so again within the second that managed fields can tell.
	recentVersions = 2048
	maxRecentBytes = 32 << 10
	// A watch waits while an earlier version is read from the stream, so those reads get a share of the time.
	lookUpShare   = 0.1
	lookUpBurst   = 3 * time.Second
	lookUpTimeout = 500 * time.Millisecond
	// maxNewAge tells a creation from the removal of a label, which brings an object into a selector and moves no time.
	maxNewAge = time.Minute
)

// earlier remembers what a version is compared with.
type earlier struct {
	recent *lru.Cache
	// trails holds, by subject, the values of event.HeaderEarlier.
	trails  *lru.Cache
	lookUps ration
	// newSince is the earliest creationTimestamp of a listed object that counts as created.
	newSince time.Time
}

func newEarlier() earlier {
	return earlier{recent: lru.New(recentVersions), trails: lru.New(trails), lookUps: newRation(lookUpShare, lookUpBurst)}
}

// forget keeps the caches from filling up with objects that are gone.
func (e earlier) forget(subject string) {
	e.recent.Remove(subject)
	e.trails.Remove(subject)
}

// recentVersion is an entry of that cache.
type recentVersion struct {
	digest   digest
	object   []byte
	managers []manager
}

// writeOf says what made a version, and who. It is the zero write if the stream has that version.
func (f *follower) writeOf(ctx context.Context, kind watch.EventType, subject string, v version) event.Write {
	old, known := f.index.get(f.resource.name, subject)
	var before recentVersion
	var entries []managedEntry
	if cached, found := f.earlier.recent.Get(subject); found && cached.(recentVersion).digest == old.digest {
		before = cached.(recentVersion)
	}
	if kind != listed {
		entries = readManaged(v.managedFields)
		if len(v.Object) <= maxRecentBytes {
			f.earlier.recent.Add(subject, recentVersion{v.digest, v.Object, managersOf(entries)})
		}
	}

	write := event.Write{Action: event.Updated, ResourceVersion: v.ResourceVersion}
	switch {
	case !known && f.isNew(kind, v):
		write.Action, write.Via = event.Created, programs(managersOf(readManaged(v.managedFields)))
	case !known, old.damaged, old.outOfScope && kind == listed:
		write.Action = event.Found
	case old.outOfScope: // Nothing tells what it was before.
	case old.digest == v.digest:
		return event.Write{}
	case kind == listed:
		write = f.compareWithStream(ctx, subject, old, v)
		write.Merged = write.Action != event.Created
	default:
		// A watch shows each write, so whoever's entry has moved made this one.
		write.Action, write.Via = f.actionOf(old.stamp, v.stamp), programs(movedSince(old.stamp.written, before.managers, managersOf(entries)))
		switch {
		case len(write.Via) > 0, len(entries) == 0:
		case before.object != nil:
			write.Via = ownersOfChanges(before.object, v.Object, entries, f.resource.rules())
		default:
			return f.compareWithStream(ctx, subject, old, v)
		}
	}
	return write
}

// newSince returns the second in which the cluster was last watched. The first watcher takes the next second:
// an object made in the second of its start may be older than it, and in an archive already.
func newSince(now time.Time, last protocol.Status) time.Time {
	if last.Heartbeat == 0 {
		return now.Truncate(time.Second).Add(time.Second)
	}
	return now.Add(-last.Age).Truncate(time.Second)
}

// isNew tells an object that has been created from one that has only come into view.
func (f *follower) isNew(kind watch.EventType, v version) bool {
	if kind == watch.Added && !f.scope.Selective() {
		return true
	}
	created, _ := time.Parse(time.RFC3339, v.created) // Without one it is old.
	if kind == listed {
		return !created.Before(f.earlier.newSince)
	}
	return kind == watch.Added && created.Unix() >= int64(v.stamp.written)-1 && time.Since(created) < maxNewAge
}

func (f *follower) actionOf(before, after stamp) event.Action {
	if before.spec == after.spec && f.resource.statusSubresource {
		return event.StatusUpdated
	}
	return event.Updated
}

// compareWithStream goes by the fields that differ from the last published version, if that can be had.
func (f *follower) compareWithStream(ctx context.Context, subject string, old indexEntry, v version) event.Write {
	write := event.Write{Action: f.actionOf(old.stamp, v.stamp), ResourceVersion: v.ResourceVersion}
	if f.publisher.failing.Load() {
		return write
	}
	var msg stream.Message
	f.earlier.lookUps.spend(func() {
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		msg, _, _ = f.conn.Last(ctx, subject) // Without it the author is unknown.
	})
	e, err := msg.Event()
	if err != nil || parseDigest(msg.Header.Get(protocol.HeaderDigest)) != old.digest {
		return write
	}
	entries := readManaged(v.managedFields)
	if e.UID != v.UID {
		write.Action, write.Via = event.Created, programs(managersOf(entries))
		return write
	}
	if before, err := f.resource.clean(e.Object); err == nil && old.stamp == (stamp{}) {
		write.Action = f.actionOf(before.stamp, v.stamp)
	}
	write.Via = ownersOfChanges(e.Object, v.Object, entries, f.resource.rules())
	return write
}
