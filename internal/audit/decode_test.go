package audit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func list(verb, uri, rest string) string {
	return fmt.Sprintf(`{"apiVersion": "audit.k8s.io/v1", "items": [{"stage": "ResponseComplete", "verb": %q, "requestURI": %q, "user": {"username": "alice"},
"requestObject": {"data": "private"}, "responseStatus": {"code": 200}, "objectRef": {"resource": "pods", "namespace": "shop", "name": "web"}, %s}]}`, verb, uri, rest)
}

const answered = `"responseObject": {"metadata": {"name": "web", "uid": "u", "resourceVersion": "7"}, "data": "private"}`

const marked = `"responseObject": {"metadata": {"uid": "u", "resourceVersion": "7", "deletionTimestamp": "2026-01-01T00:00:30Z", "deletionGracePeriodSeconds": 30}}`

var lists = map[string]string{
	list("patch", "/", answered):                                            "pods/shop/web updated u 7",
	list("patch", "/", answered+`, "responseStatus": {"code": 201}`):        "pods/shop/web created u 7",
	list("patch", "/", answered+`, "objectRef": {"subresource": "status"}`): "pods/shop/web status u 7",
	list("patch", "/", answered+`, "objectRef": {"subresource": "scale"}`):  "pods/shop/web updated u 7",
	list("patch", "/", `"level": "Metadata"`):                               "pods/shop/web updated",
	list("create", "/", answered+`, "objectRef": {"name": ""}`):             "pods/shop/web created u 7",
	list("create", "/", `"objectRef": {"subresource": "eviction"}`):         "pods/shop/web deleted",
	list("delete", "/", answered):                                           "pods/shop/web deleted u",
	list("delete", "/", `"responseStatus": {"details": {"uid": "u"}}`):      "pods/shop/web deleted u",
	list("deletecollection", "/", `"objectRef": {"name": ""}, "responseObject": {"items": [{"metadata": {"name": "a", "uid": "1"}}, {"metadata": {"name": "b", "uid": "2"}}]}`): "pods/shop/a deleted 1 pods/shop/b deleted 2",

	list("delete", "/", `"requestReceivedTimestamp": "2026-01-01T00:00:00.9Z", `+marked): "pods/shop/web deleted u 7",
	list("delete", "/", `"requestReceivedTimestamp": "2026-01-01T00:00:20Z", `+marked):   "",
	list("get", "/", answered):                                                                                               "",
	list("patch", "/?fieldManager=x&dryRun=All", answered):                                                                   "",
	list("patch", "/", answered+`, "responseStatus": {"code": 409}`):                                                         "",
	list("patch", "/", answered+`, "stage": "RequestReceived"`):                                                              "",
	list("update", "/", answered+`, "objectRef": {"resourceVersion": "7"}`):                                                  "",
	list("create", "/", `"objectRef": {"subresource": "exec"}`):                                                              "",
	list("delete", "/", answered+`, "requestObject": {"dryRun": ["All"]}`):                                                   "",
	list("create", "/", `"objectRef": {"subresource": "eviction"}, "requestObject": {"deleteOptions": {"dryRun": ["All"]}}`): "",
}

func TestOnlyWritesAreKeptAndNoBodies(t *testing.T) {
	for body, want := range lists {
		records, err := decode(strings.NewReader(body))
		var words []string
		for _, r := range records {
			words = append(words, strings.Fields(fmt.Sprintln(r.key, r.Action, r.UID, r.ResourceVersion))...)
			if stored, _ := json.Marshal(r.Request); r.User != "alice" || strings.Contains(string(stored), "private") {
				t.Errorf("%s is stored as %s", body, stored)
			}
		}
		if got := strings.Join(words, " "); err != nil || got != want {
			t.Errorf("%s\ngot %q, %v, want %q", body, got, err, want)
		}
	}
}

func TestTooLargeABatchNamesTheFlag(t *testing.T) {
	_, err := decode(http.MaxBytesReader(nil, io.NopCloser(strings.NewReader(list("patch", "/", answered))), 100))
	if err == nil || !strings.Contains(err.Error(), "--audit-webhook-batch-max-size") {
		t.Errorf("got %v", err)
	}
}

// No error quotes a body.
func FuzzDecode(f *testing.F) {
	for body := range lists {
		f.Add(body)
	}
	f.Add(`{"items": [{"verb": {"private": 1}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		records, err := decode(strings.NewReader(body))
		if err != nil && (err.Error() != errMalformed.Error() || records != nil) {
			t.Fatalf("got %v, %v", records, err)
		}
		for _, r := range records {
			if r.key.Name == "" || r.User == "" || r.Action == "" {
				t.Fatalf("got %+v", r)
			}
		}
	})
}
