package document

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

func parsed(t *testing.T, text string) string {
	t.Helper()
	var objects []manifest.Object
	if err := Parse([]byte(text), nil, func(d Document) error { objects = append(objects, d.Object); return nil }); err != nil {
		return "error: " + err.Error()
	}
	out, _ := json.Marshal(objects)
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  script: |\n    é\n    b\n  day: 2001-12-14\n  8080: x\nimmutable: true\n"
	const want = `[{"apiVersion":"v1","data":{"8080":"x","day":"2001-12-14","script":"é\nb\n"},"immutable":true,"kind":"ConfigMap","metadata":{"name":"a"}}]`
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": string(wide),
		"separators": "# mine\n---\n" + clean + "---\n\n---\n", "yes": strings.Replace(clean, "true", "Yes", 1),
		"spaces":  strings.Replace(clean, "ConfigMap", `"ConfigMap "  `, 1),
		"a List":  `{"kind":"List","apiVersion":"v1","items":` + want + "}",
		"anchors": strings.Replace(clean, "  name: a", "  <<: {name: a}", 1),
	} {
		if got := parsed(t, text); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBrokenFileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"kind: A\nkind: B\n": "line 2",
		"a:\n\tb: c\n":       "line 2",
		"apiVersion: v1\nKind: A\nmetadata: {name: a}":                `"Kind" must be spelled "kind"`,
		"apiVersion: v1\nkind: A\nmetadata: {name: 123}":              "metadata.name",
		"apiVersion: v1\nkind: A\nmetadata: {name: a, namespace: no}": "metadata.namespace",
		"a: &a [*a]":                         "contains itself",
		"resources: []\nkind: Kustomization": "null",
	} {
		if got := parsed(t, text); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestOurOwnFilesAreReadExactly(t *testing.T) {
	object := manifest.Object{"apiVersion": "v1", "kind": "A", "metadata": manifest.Object{"name": "a"}, "<<": manifest.Object{"y": "\u0093\u0085"},
		"values": []any{int64(1<<63 - 1), 1e21, "1e3", "100m", "no", nil, "", manifest.Object{}, "--flag", "10.0.0.0/8"}}
	want, _ := json.Marshal([]manifest.Object{object})
	if got := parsed(t, string(manifest.YAML(object))); got != string(want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesAndKeysAreAsForKubectl(t *testing.T) {
	for text, want := range map[string]string{
		"[apply, -f, -]":                   `["apply","-f","-"]`,
		"[0x10, -.5, 1_000, 010, ~, 1:30]": `[16,-0.5,1000,8,null,"1:30"]`,
		"[&key name, {*key : 1}]":          `["name",{"name":1}]`,
		"{{ .Values.spec }}":               "line 4: a key must be a string",
	} {
		if got := parsed(t, header+"spec: "+text); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
