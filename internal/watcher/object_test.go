package watcher

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

var (
	nodes          = apiResource{name: "nodes", version: "v1", kind: "Node", statusSubresource: true}
	secretResource = apiResource{name: secrets, version: "v1", kind: "Secret", namespaced: true}
	leases         = apiResource{name: "leases.coordination.k8s.io", version: "v1", kind: "Lease", namespaced: true}
)

func mustClean(t *testing.T, resource apiResource, raw string) (string, digest) {
	t.Helper()
	v, err := resource.clean([]byte(raw))
	e, sum := v.Event, v.digest
	if err != nil {
		t.Fatalf("%s: %v", raw, err)
	}
	return string(e.Object), sum
}

func TestListedAndWatchedFormsAreOneEvent(t *testing.T) {
	const want = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"},"spec":{"big":9007199254740993,"managedFields":1.50}}`
	var sums []digest
	for _, raw := range []string{
		`{"metadata":{"name":"a","managedFields":[{"manager":"x"}]},"spec":{"big":9007199254740993,"managedFields":1.50}}`,
		`{"kind":"Node","apiVersion":"v1","metadata":{"managedFields":[],"name":"a"},"spec":{"big":9007199254740993,"managedFields":1.50}}`,
	} {
		body, sum := mustClean(t, nodes, raw)
		if sums = append(sums, sum); body != want || sum != sums[0] {
			t.Errorf("got %s with digest %v", body, sum)
		}
	}
}

func TestOnlyRealChangesChangeTheDigest(t *testing.T) {
	const (
		node   = `{"metadata":{"name":"a","uid":"u1","resourceVersion":"r1"},"status":{"conditions":[{"status":"s1"},{"lastHeartbeatTime":"h1","lastTransitionTime":"t1"}]}}`
		lease  = `{"metadata":{"name":"a","resourceVersion":"r1"},"spec":{"holderIdentity":"i1","renewTime":"h1"}}`
		secret = `{"metadata":{"name":"a","resourceVersion":"r1"},"data":{"k":"v1"}}`
	)
	for _, test := range []struct {
		resource   apiResource
		raw, field string
		counts     bool
	}{
		{nodes, node, "r1", false}, {nodes, node, "h1", false},
		{nodes, node, "u1", true}, {nodes, node, "s1", true}, {nodes, node, "t1", true},
		{leases, lease, "h1", false}, {leases, lease, "i1", true},
		// A digest that depended on a Secret's value would let readers guess it.
		{secretResource, secret, "v1", false}, {secretResource, secret, "r1", true},
	} {
		_, before := mustClean(t, test.resource, test.raw)
		_, after := mustClean(t, test.resource, strings.Replace(test.raw, test.field, "other", 1))
		if (before != after) != test.counts {
			t.Errorf("%s: a change of %s counts: %v", test.resource.kind, test.field, before != after)
		}
	}
}

func TestSecretLosesItsValuesAndAnnotations(t *testing.T) {
	value := base64.StdEncoding.EncodeToString([]byte("hunter2"))
	body, _ := mustClean(t, secretResource, `{"metadata":{"name":"a","annotations":{"kapp.k14s.io/original":"hunter2"},"labels":{"a":"b"}},`+
		`"data":{"k":"`+value+`"},"stringData":{"k":"hunter2"},"type":"Opaque"}`)
	if want := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","labels":{"a":"b"}},"type":"Opaque"}`; body != want {
		t.Errorf("got %s", body)
	}
}

func TestWhatIsNoObjectIsRefused(t *testing.T) {
	for _, raw := range []string{``, `null`, `[]`, `{}`, `{"kind":"Status"}`, `{"metadata":{}}`, `{"metadata":{"name":"a"}`, `{"metadata":{"name":1}}`} {
		if _, err := nodes.clean([]byte(raw)); err == nil {
			t.Errorf("%s was accepted", raw)
		}
	}
}

// randomJSON returns a value, and the same value with the rules applied.
func randomJSON(random *rand.Rand, depth int, applying rules) (whole, kept any) {
	switch kind := random.IntN(4); {
	case depth == 0 || kind == 0:
		leaf := []any{nil, true, 1.5, "", `"}]<\`, "é\u0093"}[random.IntN(6)]
		return leaf, leaf
	case kind == 1:
		wholes, kepts := []any{}, []any{}
		for range random.IntN(4) {
			whole, kept := randomJSON(random, depth-1, applying)
			wholes, kepts = append(wholes, whole), append(kepts, kept)
		}
		return wholes, kepts
	}
	wholes, kepts := map[string]any{}, map[string]any{}
	for _, name := range []string{"a", "b", "c", "", `"`} {
		if within, _ := applying[name].(rules); random.IntN(3) > 0 {
			if wholes[name], kepts[name] = randomJSON(random, depth-1, within); applying[name] == omit {
				delete(kepts, name)
			}
		}
	}
	return wholes, kepts
}

func TestOmittingChangesNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	applying := rules{"a": omit, "c": ignore, "b": rules{"c": omit, "b": rules{"a": omit}}}
	for range 2000 {
		whole, want := randomJSON(random, 4, applying)
		raw, _ := json.MarshalIndent(whole, "", strings.Repeat(" ", random.IntN(2)))
		var c copier
		err := c.copy(raw, applying)
		out := c.out
		var got any
		if err != nil || json.Unmarshal(out, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s: %v", raw, out, err)
		}
	}
}

func BenchmarkClean(b *testing.B) {
	raw := []byte(`{"metadata":{"name":"a","resourceVersion":"1","managedFields":[{"manager":"x"}]},"data":{"k":"` + strings.Repeat("x", 2000) + `"}}`)
	b.SetBytes(int64(len(raw)))
	for b.Loop() {
		if _, err := nodes.clean(raw); err != nil {
			b.Fatal(err)
		}
	}
}
