// Package datastore mirrors Calico's records from etcd or from custom resources, and writes to them.
package datastore

import (
	"context"
	"errors"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
)

// ErrConflict reports that a record is no longer as it was read.
var ErrConflict = errors.New("the datastore changed meanwhile")

// Backend is one kind of datastore.
type Backend interface {
	// Follow loads the mirror and keeps it current, until ctx ends or that fails.
	Follow(ctx context.Context, mirror *Mirror) error
	// Commit applies a change, or fails with ErrConflict.
	Commit(ctx context.Context, change calico.Change) error
	// Check reports whether the datastore answers.
	Check(ctx context.Context) error
}
