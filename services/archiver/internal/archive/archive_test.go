package archive_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
)

var settings = archive.Settings{ClusterID: "c1", Layout: archive.Auto}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTree(t *testing.T, files map[string]string) store.Tree {
	tree, err := store.Directory(t.TempDir()).Open(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, tree.Close()) })
	for path, content := range files {
		must(t, tree.Write(path, []byte(content)))
	}
	return tree
}

func open(t *testing.T, tree store.Tree) *archive.Archive {
	t.Helper()
	a, err := archive.Open(tree, settings)
	must(t, err)
	return a
}

// object is in the namespace "ns", unless its kind is cluster-scoped.
func object(apiVersion, kind, name string) string {
	namespace := "ns"
	if kind == "Node" || kind == "ClusterRole" {
		namespace = ""
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  creationTimestamp: null\n  name: %q\n  namespace: %q\n", apiVersion, kind, name, namespace)
}

func isLedger(path string) bool { return strings.HasPrefix(path, ".switchyard-files/") }

func finish(t *testing.T, a *archive.Archive) {
	t.Helper()
	_, err := a.Finish()
	must(t, err)
}

func expectPaths(t *testing.T, tree store.Tree, want ...string) {
	t.Helper()
	got, err := tree.Paths()
	must(t, err)
	got = slices.DeleteFunc(got, isLedger)
	if want = append(want, ".switchyard-archive"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

func TestKatafygioArchiveIsContinuedAndWhatItCouldNotHoldIsKeptToo(t *testing.T) {
	tree := newTree(t, map[string]string{
		"ns/widget-a.yaml":     object("y.example.com/v1", "Widget", "a"),
		"ns/ingress-web.yaml":  object("extensions/v1beta1", "Ingress", "web"),
		"clusterrole-Old.yaml": object("rbac.authorization.k8s.io/v1", "ClusterRole", "Old"),
		"ns/secret-db.yaml":    object("v1", "Secret", "db"),
		"my-notes.yaml":        "a: b\n",
	})
	const roles = "clusterroles.rbac.authorization.k8s.io"
	kinds := map[event.Resource]string{
		"widgets.x.example.com": "Widget", "widgets.y.example.com": "Widget", "ingresses.networking.k8s.io": "Ingress", roles: "ClusterRole",
	}
	keys := []event.Key{
		{Resource: "widgets.x.example.com", Namespace: "ns", Name: "a"}, {Resource: "widgets.y.example.com", Namespace: "ns", Name: "a"},
		{Resource: "ingresses.networking.k8s.io", Namespace: "ns", Name: "web"},
		{Resource: roles, Name: "Old"}, {Resource: roles, Name: "New"}, {Resource: roles, Name: "system:new"}, {Resource: roles, Name: strings.Repeat("x", 253)},
	}
	a := open(t, tree)
	for _, key := range keys {
		group, _ := key.Resource.Split()
		must(t, a.Put(key, kinds[key.Resource], []byte(object(group+"/v1", kinds[key.Resource], key.Name)+"new: true\n")))
	}
	expectPaths(t, tree, "my-notes.yaml", "ns/secret-db.yaml", "ns/widget-a.yaml", "ns/ingress-web.yaml", "clusterrole-Old.yaml", "clusterrole-system:new.yaml",
		"ns/widgets.x.example.com/a.yaml", "_cluster/"+roles+"/%4Eew.yaml", "_cluster/"+roles+"/"+strings.Repeat("x", 200)+"~1329e1bd71a6a7b2.yaml")
	if count, _ := a.ClearSecrets(); count != 1 {
		t.Errorf("%d Secrets in clear, want 1", count)
	}

	finish(t, a)
	a = open(t, tree)
	listed, err := a.Keys(kinds)
	must(t, err)
	if len(listed) != len(keys) {
		t.Errorf("listed %v", listed)
	}
	for _, key := range listed {
		must(t, a.Delete(key, kinds[key.Resource]))
	}
	expectPaths(t, tree, "my-notes.yaml", "ns/secret-db.yaml")
}

func TestOnlyOurOwnFilesAreChangedOrDeleted(t *testing.T) {
	manifest := func(name string) string {
		return strings.Replace(object("v1", "ConfigMap", name), "  creationTimestamp: null\n", "", 1)
	}
	for _, layout := range []archive.Layout{archive.Switchyard, archive.Katafygio} {
		strangers := map[string]string{
			"ns/configmaps/kustomization.yaml": "resources: []\n", "ns/configmaps/template.yaml": "{{ .Values",
			"examples/configmap-b.yaml": object("v1", "ConfigMap", "b"), "configmap-setup.yaml": "- hosts: all\n",
			"ns/configmaps/web.yaml": manifest("web"), "ns/configmap-web.yaml": "# Mine\n" + object("v1", "ConfigMap", "web"),
			"ns/configmap-unapplied.yaml": manifest("unapplied"),
		}
		tree := newTree(t, strangers)
		a, err := archive.Open(tree, archive.Settings{ClusterID: settings.ClusterID, Layout: layout})
		must(t, err)
		put := func(name string) error {
			return a.Put(event.Key{Resource: "configmaps", Namespace: "ns", Name: name}, "ConfigMap", []byte(manifest(name)+"new: true\n"))
		}
		if err := put("web"); !strings.Contains(fmt.Sprint(err), "ns/configmaps/web.yaml: a file that the archiver did not write") {
			t.Errorf("%s: got %v", layout, err)
		}
		must(t, put("ours"))
		finish(t, a)

		// One that comes later is no more ours, however much it looks so.
		strangers["ns/configmaps/draft.yaml"] = manifest("draft")
		must(t, tree.Write("ns/configmaps/draft.yaml", []byte(manifest("draft"))))
		a = open(t, tree)
		keys, err := a.Keys(map[event.Resource]string{"configmaps": "ConfigMap"})
		if err != nil || len(keys) != 1 {
			t.Errorf("%s: a sweep finds %v, %v", layout, keys, err)
		}
		for _, name := range []string{"ours", "web", "draft", "unapplied", "template"} {
			must(t, a.Delete(event.Key{Resource: "configmaps", Namespace: "ns", Name: name}, "ConfigMap"))
		}
		finish(t, a)
		got := filesOf(t, tree)
		if delete(got, ".switchyard-archive"); !maps.Equal(got, strangers) {
			t.Errorf("%s: the files are %q", layout, got)
		}
	}
}

func TestFileThatACrashLeftOutOfTheLedgerIsOursAgain(t *testing.T) {
	tree, key := newTree(t, nil), event.Key{Resource: "nodes", Name: "a"}
	content := []byte(object("v1", "Node", "a"))
	must(t, open(t, tree).Put(key, "Node", content))
	a := open(t, tree)
	must(t, a.Put(key, "Node", content))
	finish(t, a)
	must(t, open(t, tree).Delete(key, "Node"))
	expectPaths(t, tree)
}

func TestMarkerGuardsTheArchive(t *testing.T) {
	for marker, want := range map[string]string{
		"\ufeffformat: 1\r\ncluster: c1 \r\nlayout: Switchyard\r\n": "",
		"format: 1\ncluster: c2\nlayout: switchyard\n":              "--adopt-cluster=c1",
		"format: 3\n": "format 3",
		"":            "mend it",
	} {
		_, err := archive.Open(newTree(t, map[string]string{".switchyard-archive": marker}), settings)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", marker, err, want)
		}
	}
	tree := newTree(t, nil)
	open(t, tree)
	_, err := archive.Open(tree, archive.Settings{ClusterID: "c2", Adoption: "c2", Layout: archive.Auto})
	must(t, err)
	if _, err := archive.Open(tree, settings); err == nil {
		t.Error("the former cluster may still write")
	}
}

func TestMessageSaysWhatChanged(t *testing.T) {
	tree := newTree(t, nil)
	open(t, tree)
	key := func(resource event.Resource, name string) event.Key { return event.Key{Resource: resource, Name: name} }
	expect := func(a *archive.Archive, want string) {
		t.Helper()
		if got, _ := a.Finish(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	a := open(t, tree)
	must(t, a.Put(key("nodes", "a\nb"), "Node", []byte(object("v1", "Node", "a\nb"))))
	expect(a, "Add nodes/a\\nb\n")

	a = open(t, tree)
	must(t, a.Delete(key("nodes", "a\nb"), "Node"))
	must(t, a.Put(key("roles.rbac", "x"), "Role", []byte("x")))
	must(t, a.Put(key("roles.rbac", "x"), "Role", []byte("x")))
	expect(a, "Add 1, delete 1: nodes, roles\n\nAdd roles.rbac/x\nDelete nodes/a\\nb\n")
}

func TestDirectoryFollowsNoLinkOutOfItself(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(dir, "ns")))
	err := store.Directory(dir).Update(t.Context(), func(tree store.Tree) (string, error) {
		return "", open(t, tree).Put(event.Key{Resource: "pods", Namespace: "ns", Name: "a"}, "Pod", []byte("x"))
	})
	if entries, _ := os.ReadDir(outside); err == nil || len(entries) > 0 {
		t.Errorf("got %v, and outside there is %v", err, entries)
	}
}
