package service

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

// maxRefusalsInARow ends the search for the files that a remote refuses. It may be refusing all.
const maxRefusalsInARow = 50

// finish writes a batch. A remote that refuses a commit does not say for which
// file, so the batch is halved until that file is alone and the rest is through.
func (a *archiver) finish(ctx context.Context, keys []reconcile.Key) error {
	failures, inARow := reconcile.KeyErrors{}, 0
	for groups := a.setRefusedApart(keys); len(groups) > 0; {
		group := groups[0]
		groups = groups[1:]
		failed, err := a.write(ctx, group)
		refused := errors.Is(err, store.ErrRefused)
		switch {
		case err == nil:
			maps.Copy(failures, failed)
			inARow = 0
		case refused && len(group) > 1:
			groups = slices.Insert(groups, 0, group[:len(group)/2], group[len(group)/2:])
		case refused && inARow < maxRefusalsInARow:
			// If the remote does not take even this, it is not about the file.
			if err := a.listAsRefused(ctx, group[0]); err != nil {
				return err
			}
			failures[group[0]], a.refused[group[0]] = err, true
			inARow++
		default:
			return err
		}
	}
	if len(failures) > 0 {
		return failures
	}
	return nil
}

// setRefusedApart spares a second search for the same file.
func (a *archiver) setRefusedApart(keys []reconcile.Key) (groups [][]reconcile.Key) {
	var others []reconcile.Key
	for _, key := range keys {
		if a.refused[key] {
			groups = append(groups, []reconcile.Key{key})
			delete(a.refused, key)
		} else {
			others = append(others, key)
		}
	}
	if len(others) > 0 {
		return slices.Insert(groups, 0, others)
	}
	return groups
}

func (a *archiver) listAsRefused(ctx context.Context, key reconcile.Key) error {
	return a.update(ctx, func(_ *archive.Archive, tried verdicts) error {
		tried[key] = omission.Cause{Reason: omission.Unwritten, Message: "objects whose files the remote refuses"}
		return nil
	})
}
