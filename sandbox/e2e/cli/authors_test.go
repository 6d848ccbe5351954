package cli_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/audit"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/port"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/relay"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// admin returns the real kubectl of an administrator with that name.
func (f fixture) admin(user string) func(script string) {
	kubeconfig, err := f.Cluster.KubeconfigFor(user, "system:masters")
	Must(f.t, err)
	home := f.t.TempDir()
	return func(script string) {
		f.t.Helper()
		if output, err := Script(f.t, script, "KUBECONFIG="+kubeconfig, "HOME="+home); err != nil {
			f.t.Fatalf("%s: %v: %s", script, err, output)
		}
	}
}

// awaitChanges waits until those of an object in the default namespace are exactly these.
func (f fixture) awaitChanges(name string, want ...string) {
	f.t.Helper()
	Eventually(f.t, func() error {
		output, err := f.try("changes -n default --status -o json")
		var got []string
		for lines := json.NewDecoder(strings.NewReader(output)); err == nil && lines.More(); {
			var change struct {
				Key event.Key
				event.Write
			}
			if err = lines.Decode(&change); change.Key.Name == name {
				got = append(got, fmt.Sprint(change.Action, " ", change.Author))
			}
		}
		return errors.Join(err, Equal("the changes of "+name, strings.Join(got, "; "), strings.Join(want, "; ")))
	})
}

// archive returns once an archiver has loaded its partitions. It is ready before that,
// and of what came earlier a new service learns only the last write.
func (f fixture) archive(remote string) {
	f.t.Helper()
	f.Start("archiver", "--git-url="+remote, "--commit-interval=100ms").AwaitReady().AwaitValue(16, "switchyard_partitions_owned")
}

func (f fixture) awaitLog(remote, object string, texts ...string) {
	f.t.Helper()
	Eventually(f.t, func() error {
		output, err := Script(f.t, "archiver log "+object+" -n default --git-url "+remote, "HOME="+f.t.TempDir())
		if missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(output, text) }); missing >= 0 {
			return errors.Join(err, fmt.Errorf("want %q in %s", texts[missing], output))
		}
		return err
	})
}

func TestChangesNameTheirProgramsWithNoSetUp(t *testing.T) {
	t.Parallel()
	f := fixture{New(t, 1), t}
	kubectl, remote := f.admin("alice"), gittest.NewRemote(t)
	watcher := f.watch("--resources=cm,deploy")
	f.Broker.AwaitSynced(watcher)
	f.archive(remote)

	var changes []string
	for _, step := range []struct{ script, want string }{
		{"kubectl create deployment web --image=web:1", "created via kubectl-create"},
		{"kubectl set image deployment/web web=web:2", "updated via kubectl-set"},
		// These come within the second that an entry's time can tell.
		{"kubectl label deployment/web a=1 --field-manager=one; kubectl label deployment/web b=1 --field-manager=two", "updated via one; updated via two"},
		{"kubectl label --overwrite deployment/web a=2 --field-manager=one; kubectl label --overwrite deployment/web a=3 --field-manager=one", "updated via one; updated via one"},
		{"kubectl label deployment/web b-", "updated unknown"},
		{"kubectl scale deployment/web --replicas=2", "updated via kubectl"},
		{`kubectl patch deployment/web --subresource=status --field-manager=controller -p '{"status": {"replicas": 2}}'`, "status via controller"},
	} {
		kubectl(step.script)
		changes = append(changes, step.want)
		f.awaitChanges("web", changes...)
	}
	f.do("history deploy/web", "Author: via kubectl-set (updated)", "Author: unknown (updated)")
	f.awaitLog(remote, "deployment/web", "via kubectl-create", "via kubectl-set", "via two")

	// What the watcher did not see goes to all who own a changed field.
	watcher.Terminate()
	kubectl("kubectl label deployment/web c=1 --field-manager=three; kubectl label deployment/web d=1 --field-manager=four; kubectl label deployment/web a-")
	f.watch("--resources=cm,deploy")
	changes = append(changes, "updated via four, three")
	f.awaitChanges("web", changes...)
	kubectl("kubectl delete deployment/web")
	f.awaitChanges("web", append(changes, "deleted unknown")...)
}

func TestAuditEventsAddTheUser(t *testing.T) {
	t.Parallel()
	var ports port.Set
	address, err := ports.Reserve()
	Must(t, err)
	t.Cleanup(ports.Release)
	network, err := relay.Start(address.String())
	Must(t, err)
	t.Cleanup(network.Close)
	dir := filepath.Join(t.TempDir(), "audit")
	printed, err := Script(t, "switchyard credentials audit --dir "+dir+" --url https://"+network.Addr())
	Must(t, err)
	// The API server gets the flags that the command printed.
	var flags []string
	for word := range strings.FieldsSeq(printed) {
		if strings.HasPrefix(word, "--audit") {
			flags = append(flags, strings.Replace(word, "-file=", "-file="+dir+"/", 1))
		}
	}
	f := fixture{On(t, StartCluster(t, infra.ClusterOptions{APIServerArgs: append(flags, "--audit-webhook-initial-backoff=1s")}), StartBroker(t, 1, "")), t}
	watcher := f.watch("--resources=cm,pods,secrets", "--audit-addr="+address.String(), "--audit-tls-dir="+filepath.Join(dir, audit.TLSDir))
	f.Broker.AwaitSynced(watcher)
	alice, bob, remote := f.admin("alice"), f.admin("bob"), gittest.NewRemote(t)
	f.archive(remote)
	Eventually(t, func() error {
		alice("kubectl annotate --overwrite namespace/default probe=$$")
		return Equal("a batch has come", watcher.Value("switchyard_watcher_audit_batches_total", "result=stored") > 0, true)
	})

	const private = "private-value"
	alice("kubectl create configmap a --from-literal=key=" + private)
	bob("kubectl label configmap/a team=1 --as=root --as-group=system:masters")
	alice("kubectl label --overwrite configmap/a team=1; kubectl label configmap/a dry=1 --dry-run=server; kubectl delete configmap/a --dry-run=server")
	f.awaitLog(remote, "configmap/a", "by alice via kubectl-create", "by bob as root via kubectl-label")
	bob("kubectl delete configmap/a")
	f.awaitChanges("a", "created by alice via kubectl-create", "updated by bob as root via kubectl-label", "deleted by bob")
	f.do("history cm/a", "Author: by bob (deleted)")
	f.awaitLog(remote, "configmap/a", "deleted configmap default/a (by bob)")

	bob(`echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["example.com/hold"]}}' | kubectl create -f -`)
	alice("kubectl delete configmap/held --wait=false")
	bob(`kubectl patch configmap/held --type=merge -p '{"metadata": {"finalizers": null}}'`)
	f.await("history cm/held", "Author: by alice (updated)", "Author: by alice (deleted)")

	alice(`kubectl run web --image=web --overrides='{"spec": {"nodeName": "a"}}'
echo '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}}' | kubectl create --raw /api/v1/namespaces/default/pods/web/eviction -f -`)
	f.admin("kubelet")("kubectl delete pod/web --grace-period=0 --force")
	f.await("history pod/web", "Author: probably by alice (deleted)")

	alice("kubectl create configmap b --from-literal=a=b")
	bob("kubectl delete --raw /api/v1/namespaces/default/configmaps")
	f.awaitChanges("b", "created by alice via kubectl-create", "deleted by bob")

	alice("kubectl create secret generic s --from-literal=key=" + private + "; kubectl delete secret/s --dry-run=server")
	f.awaitChanges("s", "created probably by alice via kubectl-create")
	bob("kubectl delete secret/s")
	f.awaitChanges("s", "created probably by alice via kubectl-create", "deleted by bob")

	// No commit waits for its user.
	network.Set(relay.Stall)
	alice("kubectl create configmap late --from-literal=a=b")
	f.awaitLog(remote, "configmap/late", "default/late (via kubectl-create)")
	network.Set(relay.Open)
	f.awaitLog(remote, "configmap/late", "default/late (by alice via kubectl-create)")

	records := 0
	_, err = f.Broker.Conn.Load(t.Context(), stream.ToolFeed(stream.AuthorStream, stream.AuthorPrefix+">"), func(msg stream.Message) {
		if records++; strings.Contains(string(msg.Data), private) || strings.Contains(msg.Subject, "namespaces") {
			t.Errorf("%s holds %s", msg.Subject, msg.Data)
		}
	})
	Must(t, errors.Join(err, Equal("there are records", records > 0, true), Equal("lines of the log with a body", watcher.Logged(private), 0)))
	checkOnlyTheAPIServerIsHeard(t, filepath.Join(dir, audit.WebhookFile))
}

func checkOnlyTheAPIServerIsHeard(t *testing.T, webhook string) {
	config, err := clientcmd.BuildConfigFromFlags("", webhook)
	Must(t, err)
	post := func(edit func(*tls.Config)) (int, error) {
		secure, err := rest.TLSConfigFor(config)
		Must(t, err)
		edit(secure)
		client := http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
		response, err := client.Post(config.Host, "application/json", strings.NewReader("not a list"))
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	code, err := post(func(*tls.Config) {})
	Must(t, errors.Join(err, Equal("the answer to a malformed batch", code, http.StatusBadRequest)))
	stranger, err := pki.NewAuthority("switchyard-audit")
	Must(t, err)
	namesake, err := stranger.Client("kube-apiserver")
	Must(t, err)
	foreign, err := tls.X509KeyPair(namesake.Cert, namesake.Key)
	Must(t, err)
	for name, certificate := range map[string]*tls.Certificate{"no certificate": {}, "that of another authority": &foreign} {
		_, err := post(func(secure *tls.Config) {
			secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
		})
		Must(t, Equal("refused with "+name, err != nil, true))
	}
}
