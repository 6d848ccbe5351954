package archive_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

func TestReplicasOnOneDirectoryLoseNoOmission(t *testing.T) {
	const replicas = 32
	dir := store.Directory(t.TempDir())
	var group errgroup.Group
	for i := range replicas {
		group.Go(func() error {
			return dir.Update(t.Context(), func(tree store.Tree) (string, error) {
				a, err := archive.Open(tree, settings)
				if err == nil {
					_, err = a.ReviseOmissions(func(held omission.List) omission.List {
						return held.Next(append(held.Omissions, omission.New(omission.Cause{Reason: omission.TooLarge}, fmt.Sprint("nodes/", i))))
					})
				}
				return "", err
			})
		})
	}
	must(t, group.Wait())
	must(t, dir.Update(t.Context(), func(tree store.Tree) (string, error) {
		list, _, err := omission.Read(tree)
		if len(list.Omissions) != replicas {
			t.Errorf("%d of %d are listed", len(list.Omissions), replicas)
		}
		return "", err
	}))
}
