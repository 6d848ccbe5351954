package watcher

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/testing/frozen"
)

// withoutOmitted applies rules the slow and obvious way.
func withoutOmitted(value any, applying rules) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = withoutOmitted(value[i], applying)
		}
	case map[string]any:
		for name, rule := range applying {
			if within, nested := rule.(rules); nested && value[name] != nil {
				value[name] = withoutOmitted(value[name], within)
			} else if rule == omit {
				delete(value, name)
			}
		}
	}
	return value
}

func decodeExactly(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// The copier agrees with the standard library on what is JSON, drops what the
// rules omit, keeps all else, and finds its own output unchanged.
func FuzzClean(f *testing.F) {
	for _, file := range []string{"node.json", "lease.json", "secret.json", "service.json"} {
		f.Add(frozen.Read(f, file))
	}
	f.Add([]byte(`{ "metadata" : {"name":"a", "annotations":[1e999]}, "d\u0061ta":{"k":"dg=="}, "data":null }`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		for resource, applying := range map[apiResource]rules{nodes: usualRules, leases: rulesOf[leases.name], secretResource: rulesOf[secrets]} {
			v, err := resource.clean(raw)
			e, sum := v.Event, v.digest
			if err != nil {
				continue
			}
			whole, err := decodeExactly(raw)
			want, isObject := withoutOmitted(whole, applying).(map[string]any)
			if err != nil || !isObject {
				t.Fatalf("what is no object became %s", e.Object)
			}
			want["apiVersion"], want["kind"] = resource.groupVersion().String(), resource.kind
			if got, _ := decodeExactly(e.Object); !json.Valid(e.Object) || !reflect.DeepEqual(got, any(want)) {
				t.Fatalf("a %s became %s, want %v", resource.kind, e.Object, want)
			}
			if again, err := resource.clean(e.Object); err != nil || !reflect.DeepEqual(again.Event, e) || again.digest != sum {
				t.Fatalf("%s became %s: %v", e.Object, again.Object, err)
			}
		}
	})
}
