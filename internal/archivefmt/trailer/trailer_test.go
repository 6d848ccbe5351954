package trailer_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/trailer"
)

func TestStoredLinesAreRead(t *testing.T) {
	const message = "Update shop/web\r\n\r\nChanged: shop/deployments.apps/web.yaml version=812 via=kubectl-edit future=1 user=alice as=\"the boss\"\r\nAttributed: a.yaml version=3 probably=bob\r\n"
	for kind, want := range map[string]string{trailer.Changed: "shop/deployments.apps/web.yaml 812 by alice as the boss via kubectl-edit", trailer.Attributed: "a.yaml 3 probably by bob"} {
		lines := trailer.Parse(message, kind)
		if len(lines) != 1 || lines[0].Path+" "+lines[0].ResourceVersion+" "+lines[0].String() != want {
			t.Errorf("got %+v, want %s", lines, want)
		}
	}
}

// No name can add a line or a field.
func FuzzLine(f *testing.F) {
	for _, name := range []string{"alice", "a b", "x user=root", "x\nChanged: b.yaml user=root", `"`, "\xff\x00\u00a0"} {
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, probable bool) {
		trailer.Parse(trailer.Changed+name, trailer.Changed)
		if name == "" {
			return
		}
		line := trailer.Line{Write: trailer.Write{Path: name, ResourceVersion: name}, Author: event.Author{Via: []string{name, name}, User: name, As: name, Probable: probable}}
		text := line.Format(trailer.Changed)
		if got := trailer.Parse(text, trailer.Changed); strings.Count(text, "\n") != 1 || !reflect.DeepEqual(got, []trailer.Line{line}) {
			t.Fatalf("%q came back as %+v", text, got)
		}
	})
}
