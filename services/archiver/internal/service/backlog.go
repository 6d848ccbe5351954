package service

import (
	"context"
	"sync"

	"github.com/switchyard-k8s/switchyard/internal/notify"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// maxBacklog keeps the disk busy, and bounds the objects that a dump has in memory.
const maxBacklog = 1000

// backlog holds the keys that wait for a batch. It is no counter, because a
// key whose batch was interrupted is added again.
type backlog struct {
	mu   sync.Mutex
	keys map[reconcile.Key]struct{}
	size notify.Value[int]
}

func (b *backlog) add(key reconcile.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keys[key] = struct{}{}
	b.size.Store(len(b.keys))
}

func (b *backlog) remove(keys []reconcile.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		delete(b.keys, key)
	}
	b.size.Store(len(b.keys))
}

func (b *backlog) awaitRoom(ctx context.Context) error {
	_, err := b.size.Await(ctx, func(size int) bool { return size < maxBacklog })
	return err
}
