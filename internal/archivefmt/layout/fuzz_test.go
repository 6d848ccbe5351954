package layout_test

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
)

// checkInside fails for a path that leaves the archive, or is hidden as .git and the marker are.
func checkInside(t *testing.T, path string, depth int) {
	t.Helper()
	parts := strings.Split(path, "/")
	if !fs.ValidPath(strings.ToValidUTF8(path, "?")) || len(parts) != depth || strings.ContainsRune(path, 0) {
		t.Fatalf("%q is not a file %d deep in the archive", path, depth)
	}
	for _, part := range parts {
		if part[0] == '.' || len(part) > 255 {
			t.Fatalf("%q has a hidden or over-long part", path)
		}
	}
}

func FuzzPath(f *testing.F) {
	portable := regexp.MustCompile(`^[A-Za-z0-9_%./~-]+$`)
	f.Add("nodes", "", "a")
	f.Add("roles.rbac.authorization.k8s.io", "..", "../.git/con")
	f.Add("things", "_cluster", strings.Repeat("é", 200))
	f.Fuzz(func(t *testing.T, resource, namespace, name string) {
		if resource == "" || name == "" {
			return
		}
		key := event.Key{Resource: event.Resource(resource), Namespace: namespace, Name: name}
		path := layout.Path(key)
		if checkInside(t, path, 3); !portable.MatchString(path) {
			t.Fatalf("%q is not portable", path)
		}
		// Kubernetes allows a namespace 63 bytes, which are never shortened.
		if len(namespace) > 63 {
			return
		}
		directories := layout.Directories{}
		directories.Add(key.Resource)
		if strings.Contains(path[strings.LastIndex(path, "/"):], "~") {
			key.Name = ""
		}
		if got, ok := layout.Parse(path, directories); !ok || got != key {
			t.Fatalf("%q is at %s, which is read as %q", key, path, got)
		}
	})
}

// A sweep deletes what Parse accepts, so that must be only what Path writes.
func FuzzParse(f *testing.F) {
	for _, path := range []string{"ns/things/a.yaml", "_cluster/things/%41.yaml", "../things/a.yaml", "ns/things/%2e%2e.yaml", "ns/things/a~1.yaml"} {
		f.Add(path)
	}
	directories := layout.Directories{}
	directories.Add("things")
	f.Fuzz(func(t *testing.T, path string) {
		if key, ok := layout.Parse(path, directories); ok && key.Name != "" {
			if checkInside(t, path, 3); layout.Path(key) != path {
				t.Fatalf("%q passes for %s", path, layout.Path(key))
			}
		}
	})
}

func FuzzKatafygioPath(f *testing.F) {
	f.Add("ClusterRole", "", "system:a-b")
	f.Add("ConfigMap", "shop", "A.yaml")
	f.Add("ConfigMap", "..", "a")
	f.Add("My-Kind", "shop", "a")
	f.Fuzz(func(t *testing.T, kind, namespace, name string) {
		path, portable := layout.KatafygioPath(event.Key{Namespace: namespace, Name: name}, kind)
		if name == "" || (path == "" && !portable) {
			return
		}
		checkInside(t, path, 1+min(len(namespace), 1))
		// A sweep must be able to find each file that we create.
		if gotNamespace, gotKind, gotName, ok := layout.ParseKatafygio(path); portable && (!ok || gotNamespace != namespace || gotKind != strings.ToLower(kind) || gotName != name) {
			t.Fatalf("%s is read as %q, %q, %q", path, gotNamespace, gotKind, gotName)
		}
	})
}
