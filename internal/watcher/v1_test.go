package watcher

import (
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/testing/frozen"
)

// A changed digest would make the first upgraded watcher publish every object again.
func TestV1BodiesAndDigests(t *testing.T) {
	sealer, err := sops.NewSealer(sops.Options{Recipients: frozen.Lines(t, "recipient.txt"), HMACKeyFile: frozen.Path("hmac.txt")})
	if err != nil {
		t.Fatal(err)
	}
	var published []string
	for _, test := range []struct {
		file     string
		resource apiResource
		sealer   *sops.Sealer
	}{
		{"node.json", nodes, nil}, {"lease.json", leases, nil}, {"secret.json", secretResource, nil}, {"secret.json", secretResource, sealer},
		{"service.json", apiResource{name: "services", version: "v1", kind: "Service", namespaced: true, statusSubresource: true}, nil},
	} {
		raw := frozen.Read(t, test.file)
		v, err := test.resource.clean(raw)
		e, sum := v.Event, v.digest
		if err == nil {
			e.Object, sum, err = (&reader{sealer: test.sealer}).supplement(test.resource, e, raw, sum)
		}
		if err != nil || parseDigest(sum.String()) != sum {
			t.Fatalf("%s has the digest %v: %v", test.file, sum, err)
		}
		// Encryption is random, so the body is compared up to there.
		body := strings.SplitAfter(string(e.Object), `"sealed":`)[0]
		published = append(published, protocol.HeaderDigest+": "+sum.String()+" "+body)
	}
	frozen.List(t, "published.txt", published)
}
