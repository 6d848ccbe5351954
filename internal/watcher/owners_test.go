package watcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/switchyard-k8s/switchyard/event"
)

const (
	owned = `{"metadata": {"labels": {"a": "1", "b": "2"}, "finalizers": ["x"]},
"spec": {"replicas": 1, "selector": {"k": "v", "l": "w"}, "free": 1, "containers": [{"name": "app", "image": "app:1"}, {"name": "proxy", "image": "proxy:1"}]}}`
	ownership = `[
{"manager": "helm", "fieldsV1": {"f:metadata": {"f:labels": {".": {}, "f:a": {}}}, "f:spec": {"f:selector": {}, "f:containers": {"k:{\"name\":\"app\"}": {".": {}, "f:image": {}}}}}},
{"manager": "argo", "fieldsV1": {"f:metadata": {"f:labels": {"f:a": {}}}}},
{"manager": "mesh", "fieldsV1": {"f:metadata": {"f:finalizers": {"v:\"y\"": {}}}, "f:spec": {"f:containers": {"k:{\"name\":\"proxy\"}": {"f:image": {}}}}}},
{"manager": "ancient-changes", "fieldsV1": {"f:metadata": {"f:labels": {"f:b": {}}}}},
{"manager": "hpa", "fieldsV1": {"f:spec": {"f:replicas": {}}}}]`
)

func TestOwnersOfChangesAreThoseOfTheChangedFields(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{`"replicas": 1`, `"replicas": 2`, "hpa"},
		{"app:1", "app:2", "helm"},
		{"proxy:1", "proxy:2", "mesh"},
		{`:1"`, `:2"`, "helm mesh"},
		{`"a": "1"`, `"a": "3"`, "argo helm"},
		{`["x"]`, `["x", "y"]`, "mesh"},
		{`"k": "v"`, `"k": "u"`, "helm"},
		// Nobody owns a removal, a new order, or what has no entry.
		{`"a": "1", `, "", ""},
		{`"k": "v", `, "", ""},
		{`{"name": "app", "image": "app:1"}, {"name": "proxy", "image": "proxy:1"}`, `{"name": "proxy", "image": "proxy:1"}, {"name": "app", "image": "app:1"}`, ""},
		{`"free": 1`, `"free": 2`, ""},
		{`"b": "2"`, `"b": "3"`, ""},
	} {
		after := strings.ReplaceAll(owned, test.from, test.to)
		if got := strings.Join(ownersOfChanges([]byte(owned), []byte(after), readManaged([]byte(ownership)), usualRules), " "); after == owned || got != test.want {
			t.Errorf("%s to %s: got %q, want %q", test.from, test.to, got, test.want)
		}
	}
}

// Only a program with an entry is ever named, and none if nothing has changed.
func FuzzOwners(f *testing.F) {
	f.Add([]byte(owned), []byte(strings.ReplaceAll(owned, "1", "2")), []byte(ownership))
	f.Fuzz(func(t *testing.T, before, after, managedFields []byte) {
		entries := readManaged(managedFields)
		lastWritten(managedFields)
		for _, name := range ownersOfChanges(before, after, entries, usualRules) {
			if !slices.Contains(programs(managersOf(entries)), name) {
				t.Fatalf("%q has no entry", name)
			}
		}
		if names := ownersOfChanges(after, after, entries, usualRules); len(names) > 0 {
			t.Fatalf("%q changed nothing", names)
		}
	})
}

func TestHeadersKeepTheLatestWritesThatFit(t *testing.T) {
	watching, pending := &term{earlier: newEarlier()}, nats.Header{}
	for i := range 200 {
		write := event.Write{Action: []event.Action{event.Updated, event.StatusUpdated}[i%2], ResourceVersion: fmt.Sprint(i), Author: event.Author{Via: []string{strings.Repeat("é", i)}}}
		next := nats.Header{}
		watching.addWrite(next, "subject", write)
		carryWrites(pending, next)
		pending = next
		writes, earlier := event.Writes(pending), event.EarlierWrites(pending)
		if size := len(fmt.Sprint(pending)); !writes[len(writes)-1].Is(write) || size > 2*maxValueBytes {
			t.Fatalf("after %+v the headers have %d bytes: %v", write, size, pending)
		}
		if write.Action == event.StatusUpdated && earlier[len(earlier)-1].ResourceVersion != fmt.Sprint(i-1) {
			t.Fatalf("the status of version %d repeats %+v", i, earlier)
		}
	}
}
