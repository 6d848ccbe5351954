package event_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
)

func TestSubjects(t *testing.T) {
	for want, key := range map[string]event.Key{
		// FNV-1a's published test vectors: "a" is 0xe40c292c, "foobar" 0xbf9cf968.
		"k8s.core.nodes.12._.a":                        {Resource: "nodes", Name: "a"},
		"k8s.core.nodes.8._.foobar":                    {Resource: "nodes", Name: "foobar"},
		"k8s.networking%2Ek8s%2Eio.ingresses.12._.a":   {Resource: "ingresses.networking.k8s.io", Name: "a"},
		"k8s.%63ore.things.12._.a":                     {Resource: "things.core", Name: "a"},
		"k8s.core.services.P.default.web":              {Resource: "services", Namespace: "default", Name: "web"},
		"k8s.core.roles.P.%5F.system:a%2E%2A%20%3E%7E": {Resource: "roles", Namespace: "_", Name: "system:a.* >~"},
	} {
		pattern := "^" + strings.Replace(regexp.QuoteMeta(want), `\.P\.`, `\.\d+\.`, 1) + "$"
		if got := key.Subject(16); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("subject of %v = %s, want %s", key, got, want)
		}
	}
}

func TestPartitionHashesNamespaceAndNameOnly(t *testing.T) {
	service := event.Key{Resource: "services", Namespace: "default", Name: "web"}
	joined := event.Key{Resource: "endpoints", Name: "default/web"}
	if a, b := service.Partition(1<<20), joined.Partition(1<<20); a != b {
		t.Errorf("partitions %d and %d differ", a, b)
	}
}

func TestEveryKeySurvivesTheWire(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "Z", "0", ".", "*", ">", " ", "%", "%2E", "~", "_", ":", "é", "\x7f", "\t", "+", "core", strings.Repeat(".", 200)}
	text := func(most int) string {
		var out strings.Builder
		for range 1 + random.IntN(most) {
			out.WriteString(pieces[random.IntN(len(pieces))])
		}
		return out.String()
	}
	safe := regexp.MustCompile(`^k8s(\.[A-Za-z0-9_:%~-]+){5}$`)
	owners := map[string]event.Key{}
	for range 5000 {
		key := event.Key{Resource: []event.Resource{"pods", "pods.core", "pods.a.b"}[random.IntN(3)], Name: text(30)}
		key.Namespace = []string{"", "_", "default"}[random.IntN(3)]
		subject := key.Subject(16)
		if !safe.MatchString(subject) || len(subject) > 1100 {
			t.Fatalf("unsafe subject %q", subject)
		}
		if other, taken := owners[subject]; taken && other != key {
			t.Fatalf("%q and %q share %s", key, other, subject)
		}
		owners[subject] = key

		object, _ := json.Marshal(map[string]map[string]string{"metadata": {"name": key.Name}})
		sent := event.Event{Key: key, Change: event.Delete, UID: "u", ResourceVersion: "7", Observed: time.Unix(5, 6).UTC(), Object: object}
		header, body, err := sent.Encode(200 + random.IntN(2000))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := event.Decode(subject, header, body); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("sent %+v, got %+v, %v", sent, got, err)
		}
	}
}

func TestBodyIsCompressedOnlyWhenItMustBe(t *testing.T) {
	e := event.Event{Object: bytes.Repeat([]byte("x"), 1000)}
	if header, body, _ := e.Encode(1000); header[event.HeaderEncoding] != nil || len(body) != 1000 {
		t.Errorf("a body that fits was changed: %v", header)
	}
	if header, body, _ := e.Encode(999); header[event.HeaderEncoding] == nil || len(body) > 999 {
		t.Errorf("a body over the limit was not compressed: %v", header)
	}
	if _, _, err := e.Encode(10); !errors.Is(err, event.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestDecodeNamesWhatIsWrong(t *testing.T) {
	key := event.Key{Resource: "nodes", Name: "a"}
	for name, value := range map[string]string{
		event.HeaderFormat: "2", event.HeaderChange: "patch", event.HeaderObserved: "noon", event.HeaderEncoding: "zstd",
	} {
		header, body, _ := event.Event{Key: key, Change: event.Upsert}.Encode(10)
		header[name] = []string{value}
		got, err := event.Decode(key.Subject(16), header, body)
		if err == nil || !strings.Contains(err.Error(), name) || got.Key != key {
			t.Errorf("%s: %s gave key %v and error %v", name, value, got.Key, err)
		}
	}
	for _, subject := range []string{"k8s.core.nodes.1._", "x.core.nodes.1._.a", "k8s.core.nodes.1._.%zz"} {
		if _, err := event.ParseSubject(subject); err == nil {
			t.Errorf("%s was accepted", subject)
		}
	}
}
