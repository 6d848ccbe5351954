package gcesim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
)

// answer has the fields of every kind of reply. Code is zero if none came.
type answer struct {
	Code                                           int `json:"-"`
	ID, Name, Status, NextPageToken                string
	TargetID, ClientOperationID, CreationTimestamp string
	HTTPErrorStatusCode                            int
	Items                                          []answer
	NetworkInterfaces                              []struct{ NetworkIP string }
	Error                                          struct {
		Errors []struct{ Reason, Code string }
	}
}

type cloud struct {
	*gcesim.Cloud
	t *testing.T
}

func start(t *testing.T, opts gcesim.Options) cloud {
	t.Helper()
	opts.OperationTime = time.Millisecond
	c, err := gcesim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return cloud{c, t}
}

func requestID(n int) string { return fmt.Sprintf("?requestId=00000000-0000-0000-0000-%012d", n) }

func body(name string) string {
	return `{"name":"` + name + `","machineType":"zones/us-central1-a/machineTypes/e2-small","labels":{"owner":"us"},
		"metadata":{"items":[{"key":"user-data","value":"hello"}]},"networkInterfaces":[{"network":"global/networks/default"}],
		"disks":[{"boot":true,"autoDelete":true,"initializeParams":{"sourceImage":"projects/p/global/images/node-v1-36-4","diskSizeGb":"20"}}]}`
}

// call takes a path under the usual zone, or one that begins with projects/.
func (c cloud) call(method, path, body string) (a answer) {
	c.t.Helper()
	if !strings.HasPrefix(path, "projects/") {
		path = "projects/sandbox/zones/us-central1-a/" + path
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.Endpoint()+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return a
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		c.t.Fatal(err)
	}
	a.Code = response.StatusCode
	return a
}

func (c cloud) get(path string) answer { return c.call("GET", path, "") }

func (c cloud) insert(name string, id int) answer {
	return c.call("POST", "instances"+requestID(id), body(name))
}

func (c cloud) delete(target string, id int) answer {
	return c.call("DELETE", "instances/"+target+requestID(id), "")
}

// spoil gives every request from now on the same fault.
func (c cloud) spoil(fault gcesim.Fault) {
	c.Intercept(func(gcesim.Request) gcesim.Fault { return fault })
}

func (c cloud) finish(op answer) answer {
	c.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for op.Status != "DONE" {
		if op = c.get("operations/" + op.Name); op.Code != http.StatusOK || time.Now().After(deadline) {
			c.t.Fatalf("the operation does not finish: %+v", op)
		}
	}
	return op
}

func (a answer) refusal() string {
	if len(a.Error.Errors) == 0 {
		return fmt.Sprint(a.Code)
	}
	return fmt.Sprint(a.Code, " ", a.Error.Errors[0].Reason)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
