package cli_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/cli"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// The user's own kubeconfig and broker must play no part.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name == "HOME" || name == "KUBECONFIG" || strings.HasPrefix(name, "NATS_") {
			_ = os.Unsetenv(name) // It is set.
		}
	}
	m.Run()
}

// write publishes a version whose header says what made it.
func (r *rig) write(key event.Key, version, header string) {
	msg := r.watcher.Message(event.Event{Key: key, Change: event.Upsert, UID: "uid", ResourceVersion: version, Object: []byte(`{"version": ` + version + `}`)})
	msg.Header[event.HeaderWrite] = []string{header}
	r.watcher.Store(msg)
}

func TestStatusShowsWhyAReplicaIsNotReady(t *testing.T) {
	r := newRig(t, 1, 4)
	r.target.down.Store(true)
	r.put("a", 1)
	r.start(option{declare: func(runtime *reconcile.Runtime) {
		runtime.Report(func() []reconcile.Finding {
			return []reconcile.Finding{{Text: "things that leak", Count: 3, Examples: []string{"a"}, Alert: "Leaks"}}
		})
		runtime.Report(func() []reconcile.Finding { panic("a bug") })
	}})
	r.await("status", "alpha unready 1 4/4", "no: target: down for maintenance", "Problem: alpha: things that leak: a and 2 more")
	expectRefusal(t, r.try("status", "--check"), 1, "alpha is not ready on 1 of 1 replicas: target: down for maintenance")
	r.await("explain thing/a", "alpha is not ready: target: down for maintenance")
}

func TestViewerLooksAndChangesNothing(t *testing.T) {
	r := newRig(t, 1, 4)
	r.start()
	r.write(key("a"), "1", "created 1 helm")
	r.awaitVersions(map[string]int{"a": 1})
	r.operator = r.broker.As(stream.Viewer)
	const viewer = " --nats-user=" + stream.Viewer
	for command, want := range map[string]string{
		"status": "alpha running 1 4/4", "explain thing/a": "synced", "history thing/a": "via helm", "changes": "created things.example.com/default/a via helm", "stuck": "Nothing is stuck", "deletes": "held",
	} {
		r.await(command+viewer, want)
	}
	for _, command := range []string{"pause alpha", "resume alpha", "retry alpha thing/a", "resync alpha", "replay alpha --since 1h", "repartition 2"} {
		expectRefusal(t, r.try(strings.Fields(command+viewer)...), 1, "the viewer may only look")
	}
}

func TestNamespaceIsThatOfTheContext(t *testing.T) {
	r := newRig(t, 1, 4)
	kubeconfig := filepath.Join(t.TempDir(), "my config")
	// As Notepad saves it.
	must(t, os.WriteFile(kubeconfig, []byte("\ufeff"+strings.Join([]string{
		"apiVersion: v1", "kind: Config", "current-context: a", "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]", "contexts:",
		"- {name: a, context: {cluster: c, namespace: shop}}", "- {name: b, context: {cluster: c}}",
	}, "\r\n")), 0o600))
	for flags, want := range map[string]string{"": "shop", "--context=b": "default", "-n other": "other"} {
		x := decoded[fleet.Explanation](r, append([]string{"explain", "thing/a", "--kubeconfig", kubeconfig}, strings.Fields(flags)...)...)
		must(t, equal("the namespace with "+flags, x.Key.Namespace, want))
	}
	expectRefusal(t, r.try("explain", "thing/a", "--kubeconfig", kubeconfig, "--context=c"), 2, "context was not found")
}

func TestChangesAreSelectedAndFollowed(t *testing.T) {
	r := newRig(t, 1, 4)
	r.write(key("old"), "1", "found")
	r.write(key("a"), "2", "created 2 helm")
	r.write(key("a"), "3", "status 3 kubelet")
	r.write(event.Key{Resource: links, Namespace: "shop", Name: "b"}, "4", "updated 4 kubectl-edit%1B[2J")
	r.put("c", 5)
	objects := func(flags string) string {
		var names []string
		for word := range strings.FieldsSeq(r.do(strings.Fields("changes " + flags)...)) {
			if strings.Contains(word, ".example.com/") {
				names = append(names, filepath.Base(word))
			}
		}
		return strings.Join(names, " ")
	}
	for flags, want := range map[string]string{
		"": "a b c", "--status": "a a b c", "-n Shop": "b", "--kind th": "a c", "--author HELM,kubectl": "a b", "--author unknown": "c", "--since 0s": "",
	} {
		must(t, equal("changes "+flags, objects(flags), want))
	}
	expect(t, r.do("changes"), `via kubectl-edit\x1b[2J`)
	expectRefusal(t, r.try("changes", "--since", "soon"), 2, "--since")

	ctx, interrupt := context.WithCancel(t.Context())
	output, ended := &sharedText{}, make(chan int)
	go func() {
		ended <- cli.Run(ctx, append([]string{"changes", "--follow", "--author=helm", "-o=json"}, login(r.operator)...), output, output)
	}()
	streamtest.Eventually(t, func() error { return has(output.String(), `"resourceVersion":"2"`) })
	r.write(key("a"), "6", "updated 6 argo")
	r.write(key("a"), "7", "updated 7 helm")
	streamtest.Eventually(t, func() error { return has(output.String(), `"resourceVersion":"7"`) })
	interrupt()
	must(t, errors.Join(equal("the exit code", <-ended, 0), equal("lines", strings.Count(output.String(), "\n"), 2)))
}

// sharedText may be read while it is written.
type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
