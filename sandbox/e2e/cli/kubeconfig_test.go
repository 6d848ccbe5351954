package cli_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// startKubelet stands in for one that forwards a Pod's port 4222 to an address, and returns its port. make cluster-test has real ones.
func startKubelet(t *testing.T, address string) int {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, accepted <-chan struct{}) error {
			if stream.Headers().Get(corev1.PortHeader) != "4222" {
				return errors.New("nothing listens there")
			}
			if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
				return nil
			}
			broker, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			for to, from := range map[io.WriteCloser]io.Reader{stream: broker, broker: stream} {
				go func() {
					<-accepted
					_, _ = io.Copy(to, from)
					_ = to.Close()
				}()
			}
			return nil
		})
		if session != nil {
			<-session.CloseChan()
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// runBrokerInPod has the cluster show a Pod, behind which is a broker with the cluster's credentials.
func runBrokerInPod(t *testing.T, cluster *Cluster) (loginOf func(user string) []string) {
	dir, ctx := t.TempDir(), t.Context()
	Must(t, credentials.GenerateInCluster(ctx, cluster.Client.CoreV1(), credentials.Options{Namespace: shipped.Namespace, Report: func(string) {}}))
	secrets, err := cluster.Client.CoreV1().Secrets(shipped.Namespace).List(ctx, metav1.ListOptions{})
	Must(t, err)
	for _, secret := range secrets.Items {
		for name, content := range secret.Data {
			gittest.WriteFile(t, filepath.Join(dir, secret.Name, name), string(content))
		}
	}
	server, accounts := filepath.Join(dir, "nats-server"), filepath.Join(dir, "accounts.conf")
	Must(t, credentials.ExpandAccounts(server, accounts))
	config, err := os.ReadFile(accounts)
	Must(t, err)
	broker, err := infra.StartBroker(ctx, infra.BrokerOptions{Dir: t.TempDir(), ExtraConfig: fmt.Sprintf("%s\ntls: {cert_file: '%s/tls.crt', key_file: '%[2]s/tls.key'}", config, server)})
	Must(t, err)
	t.Cleanup(broker.Stop)

	cluster.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: switchyard, name: nats-0, labels: {app.kubernetes.io/part-of: switchyard, app.kubernetes.io/name: nats}},
  spec: {nodeName: a, containers: [{name: nats, image: nats, ports: [{name: client, containerPort: 4222}]}]}}`)
	status := fmt.Appendf(nil, `{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`,
		startKubelet(t, strings.TrimPrefix(broker.URL(), "nats://")))
	_, err = cluster.Client.CoreV1().Nodes().Patch(ctx, "a", types.MergePatchType, status, metav1.PatchOptions{}, "status")
	Must(t, err)
	return func(user string) []string {
		login := filepath.Join(dir, credentials.SecretName(user))
		return []string{"NATS_URL=" + broker.URL(), "NATS_USER=" + user, "NATS_PASSWORD_FILE=" + login + "/password", "NATS_CA=" + login + "/ca.crt"}
	}
}

func TestKubeconfigAloneIsEnough(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, infra.ClusterOptions{})
	cluster.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: switchyard}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-public, name: prices}}`)
	loginOf := runBrokerInPod(t, cluster)
	cluster.Launch(t, "watcher", loginOf("watcher"), "--resources=nodes,cm")
	cluster.Launch(t, "annotator", loginOf("annotator")).AwaitReady()

	manifests, err := shipped.Render(shipped.Base)
	Must(t, err)
	// person returns the shell of someone with a shipped Role, whose kubeconfig is where kubectl looks first.
	person := func(role string) func(script, want string) error {
		kubeconfig, err := cluster.KubeconfigFor(role)
		Must(t, err)
		home := t.TempDir()
		_, err = Script(t, "mkdir ~/.kube; cp "+kubeconfig+" ~/.kube/config", "HOME="+home)
		Must(t, err)
		if shippedRole, err := shipped.Find[*rbacv1.Role](manifests, shipped.Namespace, role); err == nil {
			_, err = cluster.Client.RbacV1().Roles(shipped.Namespace).Create(t.Context(), shippedRole, metav1.CreateOptions{})
			Must(t, err)
			fixture{On(t, cluster, nil), t}.admin("admin")(fmt.Sprintf("kubectl create rolebinding %s -n switchyard --role=%[1]s --user=%[1]s", role))
		}
		return func(script, want string) error {
			if output, err := Script(t, script, "HOME="+home); !strings.Contains(output, want) {
				return fmt.Errorf("%s: want %q in %s: %w", script, want, output, err)
			}
			return nil
		}
	}
	viewer, operator, stranger := person("switchyard-viewer"), person("switchyard-operator"), person("stranger")

	Eventually(t, func() error { return viewer("kubectl switchyard status --check", "annotator running 1 16/16") })
	Must(t, viewer("kubectl config set-context --current --namespace=kube-public; switchyard explain cm/prices", "configmaps/kube-public/prices State: published"))
	cluster.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: new}, data: {a: b}}")
	Eventually(t, func() error { return viewer("kubectl switchyard changes", "configmaps/default/new via testbed") })
	Must(t, viewer("switchyard pause annotator", "this needs the login of the operator"))
	Must(t, viewer("kubectl switchyard --help", "kubectl switchyard [command]"))
	Eventually(t, func() error { return operator("switchyard pause annotator --reason=lunch", "annotator") })
	Must(t, operator("NATS_URL=nats://127.0.0.1:1 switchyard status --install-namespace=switchyard", "lunch"))
	Must(t, stranger("switchyard status", "forbidden"))
}
