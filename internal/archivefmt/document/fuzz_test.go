package document

import (
	"encoding/json"
	"testing"

	kubejson "sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// Whatever JSON an object holds, its file restores exactly that.
func FuzzFileRestoresItsObject(f *testing.F) {
	f.Add(`{"<<":{"y":"no"},"":[9223372036854775807,1e21,"1e3",null,{},[]],"text":" a\n\tb \n\n","c":"\u0085\ufeff#"}`)
	f.Add(`["2001-12-14","0o17","1_000","- a","a: b",0.5]`)
	f.Fuzz(func(t *testing.T, spec string) {
		var value any
		if kubejson.UnmarshalCaseSensitivePreserveInts([]byte(spec), &value) != nil {
			return
		}
		object := manifest.Object{"apiVersion": "v1", "kind": "A", "metadata": manifest.Object{"name": "a"}, "spec": value}
		want, _ := json.Marshal([]manifest.Object{object})
		if file := manifest.YAML(object); parsed(t, string(file)) != string(want) {
			t.Fatalf("%s is restored as %s from\n%s", want, parsed(t, string(file)), file)
		}
	})
}
