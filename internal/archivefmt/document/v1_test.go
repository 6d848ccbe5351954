package document

import (
	"bytes"
	"testing"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/testing/frozen"
)

func TestV1EncryptedSecretIsRestoredAndRecognised(t *testing.T) {
	identity, err := age.ParseX25519Identity(frozen.Lines(t, "throwaway-identity.txt")[0])
	if err != nil {
		t.Fatal(err)
	}
	file := frozen.Read(t, "secret.yaml")
	var items []Document
	err = Parse(file, []age.Identity{identity}, func(d Document) error { items = append(items, d); return nil })
	if err != nil || len(items) != 1 || items[0].Sealed != nil || bytes.Contains(file, []byte("aGVsbG8=")) {
		t.Fatalf("got %+v, %v", items, err)
	}
	frozen.Writes(t, "secret.json", items[0].Object)

	// Another digest would make an upgrade commit every Secret again.
	sealer, err := sops.NewSealer(sops.Options{Recipients: []string{identity.Recipient().String()}, HMACKeyFile: frozen.Path("hmac.txt")})
	if err != nil {
		t.Fatal(err)
	}
	again, err := sealer.Seal(frozen.Decode[manifest.Object](t, "secret.json"))
	if was := sops.Digest(file); err != nil || was == "" || sops.Digest(again) != was {
		t.Errorf("the digest was %q and is %q: %v", was, sops.Digest(again), err)
	}
}
