package service

import (
	"context"
	"time"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

type ownedSinceKey struct{}

func withOwnedSince(ctx context.Context, runtime *reconcile.Runtime, key reconcile.Key) context.Context {
	since, owned := runtime.OwnedSince(key)
	if !owned {
		since = time.Now()
	}
	return context.WithValue(ctx, ownedSinceKey{}, since)
}

// ownedSince returns when this replica gained the key that is being reconciled.
// What it read before then may be older than what the last owner acted on.
func ownedSince(ctx context.Context) time.Time {
	since, _ := ctx.Value(ownedSinceKey{}).(time.Time)
	return since
}
