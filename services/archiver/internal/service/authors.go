package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/trailer"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
)

const (
	// identifyTimeout keeps a broker that is away from holding up a commit.
	identifyTimeout = 2 * time.Second
	// auditPatience covers the API server's default batches of 30 s, and its retries.
	auditPatience = 2 * time.Minute
	// maxAwaited bounds the writes whose users are still asked for.
	maxAwaited = 100_000
)

// authors has commits say who made their changes. No commit waits for an audit event: a later one names the user.
type authors struct {
	// identify is nil if there are no commits to say it in, or no watcher to ask.
	identify func(context.Context, map[event.Key][]event.Write) (audited bool, _ error)

	mu      sync.Mutex
	awaited []awaitedWrite
	// found are the lines that the next commit is to have.
	found []trailer.Line
}

// awaitedWrite is in a commit, without its user.
type awaitedWrite struct {
	event.Write
	key       event.Key
	path      string
	committed time.Time
}

func lineOf(path string, write event.Write) trailer.Line {
	return trailer.Line{Write: trailer.Write{Path: path, ResourceVersion: write.ResourceVersion}, Author: write.Author}
}

// credit adds the authors to an edit. Call committed once that is kept.
func (a *authors) credit(ctx context.Context, files *archive.Archive, read map[event.Key][]event.Write) (committed func(), _ error) {
	if a.identify == nil {
		return func() {}, nil
	}
	writes := map[event.Key][]event.Write{}
	for _, change := range files.Changes {
		if recorded := recordedBy(change, read[change.Key]); len(recorded) > 0 {
			writes[change.Key] = recorded
		}
	}
	var awaited []awaitedWrite
	mayCome := len(writes) > 0 && a.ask(ctx, writes)
	for _, change := range files.Changes {
		for _, write := range writes[change.Key] {
			awaits := mayCome && write.User == "" && write.ResourceVersion != "" && !write.Merged
			if awaits {
				awaited = append(awaited, awaitedWrite{write, change.Key, change.Path, time.Now()})
			}
			if awaits || write.Known() {
				files.Credit(lineOf(change.Path, write))
			}
		}
	}
	a.mu.Lock()
	late := slices.Clone(a.found)
	a.mu.Unlock()
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.found, a.awaited = a.found[len(late):], append(a.awaited, awaited[:min(len(awaited), maxAwaited-len(a.awaited))]...)
	}, files.CreditLate(late)
}

// recordedBy leaves out the updates of an object that is gone, which no file ever shows.
func recordedBy(change archive.Change, writes []event.Write) []event.Write {
	if change.Verb != archive.Deleted {
		return writes
	}
	return slices.DeleteFunc(writes[max(len(writes)-1, 0):], func(write event.Write) bool { return write.Action != event.Deleted })
}

// ask reports whether the users that are still missing may yet come.
func (a *authors) ask(ctx context.Context, writes map[event.Key][]event.Write) bool {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	audited, err := a.identify(ctx, writes)
	return audited || err != nil
}

// follow asks for the awaited users, and for a batch once there are any to commit.
func (a *authors) follow(ctx context.Context, interval time.Duration, notice func(reconcile.Key)) {
	for backoff.Sleep(ctx, max(interval, time.Second)) {
		a.mu.Lock()
		asked := a.awaited
		a.awaited = nil
		a.mu.Unlock()
		writes := map[event.Key][]event.Write{}
		for _, w := range asked {
			writes[w.key] = append(writes[w.key], w.Write)
		}
		if len(asked) == 0 || !a.ask(ctx, writes) {
			continue
		}
		var woken []reconcile.Key
		a.mu.Lock()
		for _, w := range asked {
			w.Write, writes[w.key] = writes[w.key][0], writes[w.key][1:]
			if w.User != "" {
				a.found, woken = append(a.found, lineOf(w.path, w.Write)), append(woken, w.key)
			} else if time.Since(w.committed) < auditPatience && len(a.awaited) < maxAwaited {
				a.awaited = append(a.awaited, w)
			}
		}
		a.mu.Unlock()
		for _, key := range woken {
			notice(key)
		}
	}
}
