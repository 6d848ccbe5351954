package archive_test

import (
	"os"
	"slices"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

func TestV2LedgerTellsOurFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	must(t, store.Directory(dir).Update(t.Context(), func(tree store.Tree) (string, error) {
		keys, err := open(t, tree).Keys(map[event.Resource]string{"configmaps": "ConfigMap"})
		if !slices.Equal(keys, []event.Key{{Resource: "configmaps", Namespace: "shop", Name: "web"}}) {
			t.Errorf("a sweep finds %v", keys)
		}
		return "", err
	}))
}
