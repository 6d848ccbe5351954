package machines_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/internal/cloud/gce"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var sandboxZone = cloud.Location{Project: gcesim.Project, Zone: gcesim.Zone}

// conform checks what package cloud promises. The template has a location and what is the provider's own.
func conform(t *testing.T, provider cloud.Provider, template cloud.Request) {
	ctx, run := t.Context(), strings.ToLower(rand.Text()[:10])
	var err error
	template.Location, err = provider.Pin(ctx, template.Location)
	Must(t, err)
	request := func(name, owner string) cloud.Request {
		r := template
		r.Name, r.ID, r.Labels = "switchyard-test-"+run+"-"+name, string(uuid.NewUUID()), map[string]string{"run": run, "owner": owner}
		return r
	}
	finish := func(operation cloud.Operation, err error) {
		t.Helper()
		Must(t, err)
		Eventually(t, func() (err error) {
			if !operation.Done {
				operation, err = provider.Poll(ctx, template.Location, operation.Name)
				Must(t, err)
			}
			return Equal("done", operation.Done, true)
		})
		Must(t, Equal("failure", operation.Failure, nil))
	}
	get := func(r cloud.Request) *cloud.Instance {
		t.Helper()
		instance, err := provider.Get(ctx, r.Ref)
		Must(t, err)
		return instance
	}
	listed := func(label, value string) int {
		t.Helper()
		instances, err := provider.List(ctx, template.Location, label, value)
		Must(t, err)
		return len(instances)
	}

	first := request("a", run+"-one")
	Must(t, Equal("before it is made", get(first), nil))
	finish(provider.Create(ctx, first))
	made := get(first)
	if made.Ref != first.Ref || made.Starting || !made.HasLabels(first.Labels) || time.Since(made.Created).Abs() > time.Hour {
		t.Errorf("it is %+v", made)
	}
	Must(t, Equal("its provider ID has its name", strings.HasSuffix(provider.Describe(first.Ref).ProviderID, "/"+first.Name), true))
	if operation, err := provider.Create(ctx, first); !cloud.IsRefusal(err, cloud.NameTaken) {
		finish(operation, err)
	}
	_, err = provider.Get(ctx, cloud.Ref{Location: cloud.Location{Project: "elsewhere", Zone: template.Zone}, Name: "absent"})
	Must(t, Equal("a place that it cannot see has no such instance", err == nil, false))
	_, err = provider.Create(ctx, request("a", "another"))
	Must(t, Equal(fmt.Sprint("a name that is taken gives ", err), cloud.IsRefusal(err, cloud.NameTaken), true))
	Must(t, Equal("after a repetition and a clash", get(first).ID, made.ID))

	others := []cloud.Request{request("b", "two"), request("c", "two")}
	for _, other := range others {
		finish(provider.Create(ctx, other))
	}
	Must(t, Equal("listed", [3]int{listed("run", run), listed("owner", run+"-one"), listed("run", run[:5])}, [3]int{3, 1, 0}))

	finish(provider.Delete(ctx, made, string(uuid.NewUUID())))
	Must(t, Equal("after it is deleted", get(first), nil))
	finish(provider.Create(ctx, request("a", "successor")))
	finish(provider.Delete(ctx, made, string(uuid.NewUUID())))
	for _, r := range append(others, first) {
		finish(provider.Delete(ctx, get(r), string(uuid.NewUUID()))) // The successor has outlived the stale delete.
	}
	finish(provider.Poll(ctx, template.Location, "operation-long-forgotten"))
	Must(t, Equal("left", listed("run", run), 0))
}

func TestGCEConforms(t *testing.T) {
	sim := startGCE(t, gcesim.Options{NoGuests: true, PageSize: 2, OperationTime: 20 * time.Millisecond})
	provider, err := gce.New(t.Context(), gce.Options{Endpoint: sim.Endpoint(), Auth: "none"})
	Must(t, err)
	conform(t, provider, cloud.Request{
		Ref: cloud.Ref{Location: sandboxZone}, Image: "projects/p/global/images/family/k8s", MachineType: "e2-small", DiskSizeGB: 50,
		Network: "default", Subnetwork: "nodes", ExternalIP: true, ServiceAccount: "nodes@sandbox.iam.gserviceaccount.com", Tags: []string{"worker"},
	})
}

func TestGCEAuthenticatesOnlyAsItIsTold(t *testing.T) {
	sim := startGCE(t, gcesim.Options{Bearer: "granted"})
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("assertion") == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
	}))
	defer issuer.Close()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	good, empty := filepath.Join(t.TempDir(), "key.json"), filepath.Join(t.TempDir(), "empty.json")
	Must(t, os.WriteFile(empty, []byte(`{"type": "service_account"}`), 0o600))
	Must(t, os.WriteFile(good, fmt.Appendf(nil, "\ufeff{\"type\": \"service_account\", \"client_email\": \"a@b\",\r\n\"token_uri\": %q, \"private_key\": %q}\r\n",
		issuer.URL, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", good) // It would work, and must not be looked at.

	for options, want := range map[gce.Options]string{
		{Endpoint: sim.Endpoint(), Auth: " Key-File", KeyFile: good}:   "<nil>",
		{Endpoint: sim.Endpoint(), Auth: "none"}:                       "look-up: ",
		{Endpoint: issuer.URL + "/compute/v1", Auth: "none"}:           "look-up: GCE's endpoint answered 404",
		{Endpoint: sim.Endpoint(), Auth: "key-file", KeyFile: empty}:   "not a service account's JSON key",
		{Endpoint: sim.Endpoint(), Auth: "key-file"}:                   "go together",
		{Endpoint: sim.Endpoint()}:                                     "--gce-auth is",
		{Auth: "none"}:                                                 "--gce-endpoint must be a URL",
		{Endpoint: "https://gce.invalid/compute/v1/", Auth: "none"}:    "with a loopback address",
		{Endpoint: "http://gce.invalid/compute/v1/", Auth: "key-file"}: "must use https",
	} {
		provider, err := gce.New(t.Context(), options)
		if err == nil && strings.Contains(options.Endpoint, "127.0.0.1") {
			if _, err = provider.Get(t.Context(), cloud.Ref{Location: sandboxZone, Name: "absent"}); err != nil {
				err = fmt.Errorf("look-up: %w", err)
			}
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gave %v, want %q", options, err, want)
		}
	}
}
