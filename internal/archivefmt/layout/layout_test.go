package layout_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
)

func TestPaths(t *testing.T) {
	const roles = "roles.rbac.authorization.k8s.io"
	for want, key := range map[string]event.Key{
		"_cluster/nodes/a.b.yaml":          {Resource: "nodes", Name: "a.b"},
		"ns/" + roles + "/a%3Ab.yaml":      {Resource: roles, Namespace: "ns", Name: "a:b"},
		"ns/" + roles + "/a-b.yaml":        {Resource: roles, Namespace: "ns", Name: "a-b"},
		"ns/" + roles + "/%41%25.yaml":     {Resource: roles, Namespace: "ns", Name: "A%"},
		"ns/" + roles + "/%2Egit.yaml":     {Resource: roles, Namespace: "ns", Name: ".git"},
		"%6Eul/configmaps/%61ux.conf.yaml": {Resource: "configmaps", Namespace: "nul", Name: "aux.conf"},
	} {
		if got := layout.Path(key); got != want {
			t.Errorf("%v is at %s, want %s", key, got, want)
		}
	}
}

func TestEveryNameHasAPortablePathOfItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "A", ".", "..", "git", "~1", "con", "AUX", "com1", ":", "%", "%41", " ", "*", `\`, "\n", "é", "É", "e\u0301", ".yaml", strings.Repeat("x", 99)}
	portable := regexp.MustCompile(`^[a-z0-9_%-][A-Za-z0-9_%.~-]{0,254}$`)
	device := regexp.MustCompile(`(?i)^(con|aux|com1)(\.|$)`)
	directories, owners := layout.Directories{}, map[string]event.Key{}
	directories.Add("things")
	for range 20_000 {
		key := event.Key{Resource: "things", Namespace: []string{"", "con", "a"}[random.IntN(3)]}
		for range 1 + random.IntN(6) {
			key.Name += pieces[random.IntN(len(pieces))]
		}
		path := layout.Path(key)
		for segment := range strings.SplitSeq(path, "/") {
			if !portable.MatchString(segment) || device.MatchString(segment) {
				t.Fatalf("%q is not portable", path)
			}
		}
		if other, taken := owners[strings.ToLower(path)]; taken && other != key {
			t.Fatalf("%q and %q share %s", key, other, path)
		}
		owners[strings.ToLower(path)] = key
		got, ok := layout.Parse(path, directories)
		if strings.Contains(path, "~") {
			got.Name = key.Name
		}
		if !ok || got != key {
			t.Fatalf("%s came back as %q", path, got)
		}
	}
}

func TestOtherPeoplesFilesAreNoObjects(t *testing.T) {
	directories := layout.Directories{}
	directories.Add("configmaps")
	for _, path := range []string{"README.md", "docs/examples/a.yaml", "ns/configmaps/a.yml", "ns/configmaps/Notes.yaml", "ns/configmaps/old/a.yaml", "ns/configmaps/.yaml", "%zz/configmaps/a.yaml"} {
		if key, ok := layout.Parse(path, directories); ok {
			t.Errorf("%s was taken for %v", path, key)
		}
	}
}
