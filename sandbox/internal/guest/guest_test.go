package guest_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/guest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

const tokenID, tokenSecret = "abcdef", "0123456789abcdef"

var wrongPin = "sha256:" + strings.Repeat("0", 64)

func userData(name, endpoint, secret, pin string) string {
	return fmt.Sprintf(`#cloud-config
write_files:
- path: /run/join.yaml
  permissions: "0600"
  content: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: JoinConfiguration
    discovery:
      bootstrapToken: {apiServerEndpoint: %q, token: %s.%s, caCertHashes: [%q]}
    nodeRegistration:
      name: %s
      taints: [{key: new, effect: NoSchedule}]
      kubeletExtraArgs: [{name: provider-id, value: "gce://p/z/n"}, {name: node-labels, value: pool=a}]
runcmd:
- [kubeadm, join, --config, /run/join.yaml]
`, endpoint, tokenID, secret, pin, name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// transcript is a log that a test can read while a guest writes it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *transcript) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func TestGuestOnARealCluster(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cluster, err := infra.StartCluster(ctx, infra.ClusterOptions{Dir: t.TempDir(), ControllerManager: true})
	must(t, err)
	t.Cleanup(cluster.Stop)
	must(t, cluster.AllowJoins(ctx))
	config := cluster.RESTConfig()
	admin := kubernetes.NewForConfigOrDie(config)
	nodes, pods, secrets := admin.CoreV1().Nodes(), admin.CoreV1().Pods("default"), admin.CoreV1().Secrets("kube-system")
	authorities, err := cert.ParseCertsPEM(config.CAData)
	must(t, err)
	pin := fmt.Sprintf("sha256:%x", sha256.Sum256(authorities[0].RawSubjectPublicKeyInfo))
	endpoint := strings.TrimPrefix(config.Host, "https://")
	token, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + tokenID},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": tokenID, "token-secret": tokenSecret,
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	must(t, err)

	var said transcript
	boot := func(data string, state *guest.State) (stop func()) {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() {
			ended <- guest.Run(ctx, guest.Options{UserData: []byte(data), State: state, Log: log.New(&said, "", 0)})
		}()
		return func() { cancel(); must(t, <-ended) }
	}
	eventually := func(what string, holds func() bool) {
		t.Helper()
		must(t, cluster.APIServer.WaitUntil(ctx, func(context.Context) error {
			if !holds() {
				return fmt.Errorf("still not true: %s", what)
			}
			return nil
		}))
	}
	get := metav1.GetOptions{}
	exists := func(name string) bool { _, err := nodes.Get(ctx, name, get); return err == nil }

	err = guest.Run(ctx, guest.Options{UserData: []byte(userData("misled", endpoint, tokenSecret, wrongPin))})
	if err == nil || !strings.Contains(err.Error(), "matches none of caCertHashes") {
		t.Errorf("with a wrong pin, error = %v", err)
	}
	stopStranger := boot(userData("stranger", endpoint, strings.Repeat("x", 16), pin), nil)
	eventually("a wrong token is noticed", func() bool { return said.has("does not match the token") })

	var disk guest.State
	data := userData("worker", endpoint, tokenSecret, pin)
	stop := boot(data, &disk)
	eventually("the Lease exists", func() bool {
		_, err := admin.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, "worker", get)
		return err == nil
	})
	node, err := nodes.Get(ctx, "worker", get)
	must(t, err)
	if node.Spec.ProviderID != "gce://p/z/n" || len(node.Spec.Taints) != 1 || node.Labels["pool"] != "a" ||
		node.Labels[corev1.LabelHostname] != "worker" || node.Status.Conditions[0].Status != corev1.ConditionTrue ||
		node.Status.NodeInfo.KubeletVersion != "v1.37.2" || !strings.HasPrefix(node.Status.Addresses[0].Address, "198.1") {
		t.Errorf("node = %v", node)
	}

	_, err = pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{NodeName: "worker", Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}, metav1.CreateOptions{})
	must(t, err)
	eventually("the Pod runs", func() bool {
		pod, err := pods.Get(ctx, "web", get)
		return err == nil && pod.Status.Phase == corev1.PodRunning
	})
	must(t, pods.Delete(ctx, "web", metav1.DeleteOptions{}))
	eventually("the Pod is gone", func() bool { _, err := pods.Get(ctx, "web", get); return apierrors.IsNotFound(err) })

	stop()
	stopStranger()
	must(t, secrets.Delete(ctx, token.Name, metav1.DeleteOptions{}))
	must(t, nodes.Delete(ctx, "worker", metav1.DeleteOptions{}))
	defer boot(data, &disk)()
	eventually("a reboot with no token registers again", func() bool { return exists("worker") })
	if exists("misled") || exists("stranger") {
		t.Error("a guest joined with a wrong pin or token")
	}
	if said.has(tokenSecret) {
		t.Error("the log holds the token")
	}
}
