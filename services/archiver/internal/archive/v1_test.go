package archive_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	kubejson "sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/testing/frozen"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
)

// putV1Objects archives the objects that both fixtures hold.
func putV1Objects(t *testing.T, a *archive.Archive) (keys []event.Key, kinds map[event.Resource]string) {
	var events []struct {
		Resource event.Resource  `json:"resource"`
		Object   manifest.Object `json:"object"`
	}
	must(t, kubejson.UnmarshalCaseSensitivePreserveInts(frozen.Read(t, "objects.json"), &events))
	kinds = map[event.Resource]string{}
	for _, e := range events {
		key := event.Key{Resource: e.Resource, Namespace: manifest.String(e.Object, "metadata", "namespace"), Name: manifest.String(e.Object, "metadata", "name")}
		keys, kinds[e.Resource] = append(keys, key), manifest.String(e.Object, "kind")
		manifest.Clean(e.Object)
		must(t, a.Put(key, kinds[e.Resource], manifest.YAML(e.Object)))
	}
	return keys, kinds
}

func filesOf(t *testing.T, files store.Files) map[string]string {
	paths, err := files.Paths()
	must(t, err)
	all := map[string]string{}
	for _, path := range paths {
		content, err := files.Read(path)
		must(t, err)
		all[path] = string(content)
	}
	return all
}

// A changed path or rendering would make an upgrade rewrite the whole archive.
func TestV1ArchivesAreContinuedAndWritten(t *testing.T) {
	for _, layout := range []archive.Layout{archive.Switchyard, archive.Katafygio} {
		t.Run(string(layout), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(frozen.Path(string(layout)))))
			stored, err := store.Directory(dir).Open(t.Context())
			must(t, err)
			t.Cleanup(func() { must(t, stored.Close()) })
			const draft = "shop/configmaps/draft.yaml"
			must(t, stored.Write(draft, []byte("# Mine\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: draft\n  namespace: shop\n")))
			objectsOf := func(files store.Files) map[string]string {
				all := filesOf(t, files)
				maps.DeleteFunc(all, func(path, _ string) bool { return strings.HasPrefix(path, ".") || path == draft })
				return all
			}
			want := objectsOf(stored)

			// The sweep comes first, so that it shows what the migration took for ours.
			_, kinds := putV1Objects(t, open(t, newTree(t, nil)))
			finish(t, open(t, stored))
			a := open(t, stored)
			listed, err := a.Keys(kinds)
			keys, _ := putV1Objects(t, a)
			if !maps.Equal(objectsOf(stored), want) || !strings.Contains(filesOf(t, stored)[".switchyard-archive"], "format: 2") {
				t.Errorf("an upgrade changes %v, or not the format", a.Changes)
			}
			if err != nil || len(listed) != len(keys) || slices.ContainsFunc(keys, func(key event.Key) bool { return !slices.Contains(listed, key) }) {
				t.Errorf("a sweep finds %v, %v", listed, err)
			}

			fresh := newTree(t, nil)
			a, err = archive.Open(fresh, archive.Settings{ClusterID: settings.ClusterID, Layout: layout})
			must(t, err)
			if putV1Objects(t, a); !maps.Equal(objectsOf(fresh), want) {
				t.Errorf("a new archive holds %q", filesOf(t, fresh))
			}
		})
	}
}
