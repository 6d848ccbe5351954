package machines_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// killer ends the process when a side effect is applied for the first time, before the process hears of it.
type killer struct {
	seen            sync.Map
	applied, killed chan string
	// release has what to let go on after an effect, so that each state in between is saved.
	release map[string]func()
}

func (k *killer) after(effect string) {
	if _, again := k.seen.LoadOrStore(effect, true); !again {
		k.applied <- effect
		<-k.killed
		if release := k.release[effect]; release != nil {
			release()
		}
	}
}

// effectOf names a write to the API server by what it does.
func effectOf(r *http.Request, body []byte) string {
	var m object
	_ = json.Unmarshal(body, &m) // Only a Machine matters, and the others are not JSON.
	switch resource := path.Base(path.Dir(r.URL.Path)); {
	case r.Method == http.MethodGet, strings.Contains(r.URL.Path, "/events"), strings.Contains(r.URL.Path, "/clusters/"):
		return ""
	case path.Base(r.URL.Path) == "status":
		return fmt.Sprint("status ", m.condition("Ready").Reason, " ", m.Status.Operation.Verb, " ", m.Status.Operation.Name != "")
	case resource == "machines":
		return fmt.Sprint("machine with finalizer ", len(m.Finalizers) > 0, " and provider ID ", m.Spec.ProviderID != "")
	case resource == "nodes":
		return fmt.Sprint(r.Method, " node, cordoning ", bytes.Contains(body, []byte("unschedulable")))
	case strings.Contains(r.URL.Path, "/secrets"):
		return r.Method + " token"
	}
	return path.Base(r.URL.Path)
}

func TestKillAfterEachSideEffectLeavesOneVMAndThenNone(t *testing.T) {
	s := newSite(t)
	const creating, waiting, deleting = "status Creating create true", "status WaitingForNode  false", "status DeletingInstance delete true"
	k := &killer{applied: make(chan string), killed: make(chan string), release: map[string]func(){}}
	holds := map[string]chan struct{}{}
	for _, effect := range []string{creating, waiting, deleting} {
		holds[effect], k.release[effect] = gate(t)
	}
	s.gce.Intercept(func(r gcesim.Request) (fault gcesim.Fault) {
		switch r.Verb {
		case "insert":
			fault = gcesim.Fault{Hold: holds[creating], HoldBoot: holds[waiting], After: func() { k.after("insert VM") }}
		case "delete":
			fault = gcesim.Fault{Hold: holds[deleting], After: func() { k.after("delete VM") }}
		}
		return fault
	})
	server, err := url.Parse(s.Intercept(func(http.ResponseWriter, *http.Request) bool { return false }))
	Must(t, err)
	replica := s.runThrough(s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		effect := effectOf(r, body)
		if effect == "" {
			return false
		}
		answer := httptest.NewRecorder()
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(answer, r)
		k.after(effect)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
		return true
	}))
	// killUntil goes on until the effect that is the last.
	killUntil := func(last string, expected ...string) {
		t.Helper()
		var effects []string
		Eventually(t, func() error {
			select {
			case effect := <-k.applied:
				replica.Kill()
				k.killed <- effect
				effects = append(effects, effect)
				Must(t, Equal("VMs made by "+effect, len(s.gce.Created()) <= 1, true))
				Must(t, replica.Restart())
			default:
			}
			return Equal(fmt.Sprintf("%q have %q", effects, last), slices.Contains(effects, last), true)
		})
		t.Logf("killed after each of %q", effects)
		inOrder := slices.DeleteFunc(effects, func(effect string) bool { return !slices.Contains(expected, effect) })
		Must(t, Equal("side effects", strings.Join(inOrder, "; "), strings.Join(expected, "; ")))
	}

	s.put("Machine", "m", worker+", nodeLabels: {a: b}")
	killUntil("status Ready  false", "machine with finalizer true and provider ID false", "POST token", "status Creating create false", "insert VM",
		creating, "machine with finalizer true and provider ID true", waiting, "DELETE token", "PATCH node, cordoning false")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")

	s.pod("tenant", s.awaitRunning("m").Status.NodeRef.Name, "")
	s.remove("Machine", "m")
	killUntil("machine with finalizer false and provider ID true", "PATCH node, cordoning true", "eviction", "delete VM", deleting, "DELETE node, cordoning false")
	s.expect(nothing)
	Must(t, Equal("VMs made", len(s.gce.Created()), 1))
}
