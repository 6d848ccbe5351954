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
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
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
	a, err := archive.Open(t.Context(), tree, settings)
	must(t, err)
	return a
}

// object is in the namespace "ns", unless its kind is cluster-scoped.
func object(apiVersion, kind, name string) string {
	namespace := "ns"
	if kind == "Node" || kind == "ClusterRole" {
		namespace = ""
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %q\n  namespace: %q\n", apiVersion, kind, name, namespace)
}

func expectPaths(t *testing.T, tree store.Tree, want ...string) {
	t.Helper()
	got, err := tree.Paths()
	must(t, err)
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

	a = open(t, tree)
	listed, err := a.Keys(kinds)
	must(t, err)
	if len(listed) != len(keys) {
		t.Errorf("listed %v", listed)
	}
	for _, key := range listed {
		must(t, a.Delete(key, kinds[key.Resource], false))
	}
	expectPaths(t, tree, "my-notes.yaml", "ns/secret-db.yaml")
}

func TestOnlyTheObjectsOwnFileIsDeleted(t *testing.T) {
	strangers := map[string]string{
		"ns/configmaps/kustomization.yaml": "resources: []\n", "ns/configmaps/template.yaml": "{{ .Values",
		"templates/configmap-a.yaml": "{{ .Values", "examples/configmap-b.yaml": object("v1", "ConfigMap", "b"), "configmap-setup.yaml": "- hosts: all\n",
	}
	files := map[string]string{"ns/configmap-ours.yaml": object("v1", "ConfigMap", "ours"), "ns/configmaps/damaged.yaml": "{"}
	maps.Copy(files, strangers)
	tree := newTree(t, files)
	a := open(t, tree)
	keys, err := a.Keys(map[event.Resource]string{"configmaps": "ConfigMap"})
	must(t, err)
	for _, key := range keys {
		must(t, a.Delete(key, "ConfigMap", key.Name == "damaged"))
	}
	expectPaths(t, tree, slices.Collect(maps.Keys(strangers))...)
}

func TestMarkerGuardsTheArchive(t *testing.T) {
	for marker, want := range map[string]string{
		"\ufeffformat: 1\r\ncluster: c1 \r\nlayout: Switchyard\r\n": "",
		"format: 1\ncluster: c2\nlayout: switchyard\n":              "--adopt-cluster=c1",
		"format: 2\n": "format 2",
		"":            "mend or remove",
	} {
		_, err := archive.Open(t.Context(), newTree(t, map[string]string{".switchyard-archive": marker}), settings)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", marker, err, want)
		}
	}
	tree := newTree(t, nil)
	open(t, tree)
	_, err := archive.Open(t.Context(), tree, archive.Settings{ClusterID: "c2", Adoption: "c2", Layout: archive.Auto})
	must(t, err)
	if _, err := archive.Open(t.Context(), tree, settings); err == nil {
		t.Error("the former cluster may still write")
	}
}

func TestMessageSaysWhatChanged(t *testing.T) {
	tree := newTree(t, nil)
	open(t, tree)
	key := func(resource event.Resource, name string) event.Key { return event.Key{Resource: resource, Name: name} }
	expect := func(a *archive.Archive, want string) {
		t.Helper()
		if got := a.Message(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	a := open(t, tree)
	must(t, a.Put(key("nodes", "a\nb"), "Node", []byte(object("v1", "Node", "a\nb"))))
	expect(a, "Add nodes/a\\nb\n")

	a = open(t, tree)
	must(t, a.Delete(key("nodes", "a\nb"), "Node", true))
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
