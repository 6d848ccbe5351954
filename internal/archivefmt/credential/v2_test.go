package credential_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

func TestV2ValuesAreRevealedAndRecognised(t *testing.T) {
	read := func(name string) []byte {
		content, err := os.ReadFile("testdata/v2/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	identities, err := age.ParseIdentities(bytes.NewReader(read("throwaway-identity.txt")))
	if err != nil {
		t.Fatal(err)
	}
	file := read("configmap.yaml")
	object := parse(t, string(file))
	if r := credential.Reveal(object, nil, identities); !slices.Equal(r.Values, []string{"hunter2"}) || !slices.Equal(r.Withheld, []string{"data.token"}) {
		t.Fatalf("got %+v", r)
	}

	// Another digest would make an upgrade commit every such object again.
	keys := credential.Keys{Recipients: []string{identities[0].(*age.X25519Identity).Recipient().String()}, DigestKey: []byte("key")}
	err = credential.Rules{}.Encrypt(event.Key{Resource: "configmaps", Namespace: "shop", Name: "web"}, object, keys, func() []byte { return file })
	if err != nil || !bytes.Equal(manifest.YAML(object), file) {
		t.Errorf("got %v and\n%s", err, manifest.YAML(object))
	}

	file = read("widget.yaml")
	object = parse(t, string(file))
	if credential.Reveal(object, nil, identities); manifest.Map(object, "spec")["password"] != int64(123456) {
		t.Fatalf("got %#v", object)
	}
	err = credential.Rules{}.Encrypt(event.Key{Resource: "widgets.example.com", Namespace: "shop", Name: "web"}, object, keys, func() []byte { return file })
	if err != nil || !bytes.Equal(manifest.YAML(object), file) {
		t.Errorf("got %v and\n%s", err, manifest.YAML(object))
	}
}
