package document

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

const header = "apiVersion: v1\nkind: A\nmetadata: {name: a}\n"

func TestWhatWouldCostTooMuchIsRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for name, test := range map[string]struct{ text, want string }{
		"aliases of aliases":     {header + laughs, "values"},
		"aliases of a long text": {header + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 300) + "]", "MiB"},
		"nesting":                {header + "a: " + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000), "depth"},
		"punctuation":            {header + `a: "` + strings.Repeat(",", maxValues) + `"`, "values"},
		"anchors that add up":    {strings.Repeat(header+`a: &a "`+strings.Repeat(",", maxValues/3)+"\"\n---\n", 2), "values"},
		"a List of numbers":      {`{"kind":"List","items":[` + strings.Repeat("1,", splitBytes/2) + "1]}", "item 1 of the List: it is no object"},
	} {
		if got := parsed(t, test.text); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, test.want) {
			t.Errorf("%s gave %.200s, want an error with %q", name, got, test.want)
		}
	}
}

func TestLimitsAreForEachDocument(t *testing.T) {
	if got := parsed(t, strings.Repeat(header+`a: "`+strings.Repeat("1,", 1<<19)+"\"\n---\n", 2)); strings.Count(got, `"kind"`) != 2 {
		t.Errorf("got %.200s", got)
	}
}

func TestLargeListGivesTheSameAsItsItems(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"items:\n", "- a\n", "  - b\n", "\n", "# c\n", "---\n", "d: \"e\"\n", strings.Repeat(",", 1<<10) + "\n"}
	var items []any
	for size := 0; size <= splitBytes; {
		var text strings.Builder
		for range 500 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		size += text.Len()
		items = append(items, manifest.Object{"apiVersion": "v1", "kind": "A", "metadata": manifest.Object{"name": "a"}, "items": []any{"x" + text.String() + "x"}})
	}
	want, _ := json.Marshal(items)
	list := manifest.Object{"apiVersion": "v1", "kind": "List", "items": items}
	asJSON, _ := json.Marshal(list)
	asYAML := string(manifest.YAML(list))
	body := strings.TrimSuffix(strings.TrimPrefix(asYAML, "apiVersion: v1\nitems:\n"), "\nkind: List\n")
	for name, text := range map[string]string{
		"JSON": "\ufeff" + string(asJSON), "YAML": asYAML,
		"indented, with CRLF": strings.ReplaceAll("---\nkind: List\nitems: # all\n\n  "+strings.ReplaceAll(body, "\n", "\n  ")+"\n", "\n", "\r\n"),
	} {
		if got := parsed(t, text); got != string(want) {
			t.Errorf("%s: got %.200s", name, got)
		}
	}
}

func TestDeepObjectHasAFileOfLinearSize(t *testing.T) {
	for _, depth := range []int{10, 60, 100, 1000, 8800} {
		var spec any = manifest.Object{strings.Repeat("k", 2000): []any{"a\nb", "no", 1.0, nil, manifest.Object{}}}
		for range depth {
			spec = manifest.Object{"a": spec}
		}
		object := manifest.Object{"apiVersion": "v1", "kind": "A", "metadata": manifest.Object{"name": "a"}, "spec": spec}
		want, _ := json.Marshal([]manifest.Object{object})
		if file := manifest.YAML(object); len(file) > 4*len(want) || parsed(t, string(file)) != string(want) {
			t.Errorf("at depth %d, %d bytes became %d, which read as %.200s", depth, len(want), len(file), parsed(t, string(file)))
		}
	}
}
