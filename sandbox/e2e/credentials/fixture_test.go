// Package credentials_test keeps the broker's credentials in the Secrets of a
// real API server, under the Role that the manual gives, and starts a real
// broker on them. The tests share a cluster, and each has its own namespaces.
package credentials_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/crypto/bcrypt"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var (
	cluster *infra.Cluster
	admin   *kubernetes.Clientset

	// shippedUsers are those of version 1, which had no viewer.
	shippedUsers = []string{"annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator", "operator", "watcher"}
)

func TestMain(m *testing.M) {
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) error {
	dir, err := os.MkdirTemp("", "credentials-e2e-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if cluster, err = infra.StartCluster(context.Background(), infra.ClusterOptions{Dir: dir}); err != nil {
		return err
	}
	defer cluster.Stop()
	config := cluster.RESTConfig()
	config.QPS = -1
	if admin, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	m.Run()
	return nil
}

// site is a namespace.
type site struct {
	t         *testing.T
	namespace string
}

func newSite(t *testing.T) site {
	s := site{t, strings.ToLower(rand.Text())}
	_, err := admin.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
	Must(t, err)
	return s
}

// grant returns the kubeconfig of a new user who has only the Job's Role for these services.
func (s site) grant(services ...string) string {
	ctx, meta := s.t.Context(), metav1.ObjectMeta{Name: strings.ToLower(rand.Text())}
	names := []string{"nats-ca", "nats-server", "viewer-nats"}
	for _, user := range slices.Concat(shippedUsers, services) {
		names = append(names, user+"-nats")
	}
	_, err := admin.RbacV1().Roles(s.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"create"}},
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "update"}, ResourceNames: names},
	}}, metav1.CreateOptions{})
	Must(s.t, err)
	_, err = admin.RbacV1().RoleBindings(s.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: meta.Name}},
	}, metav1.CreateOptions{})
	Must(s.t, err)
	Eventually(s.t, func() error {
		review, err := admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: meta.Name, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.namespace, Verb: "create", Resource: "secrets"},
		}}, metav1.CreateOptions{})
		Must(s.t, err)
		return Equal("the Role is in force", review.Status.Allowed, true)
	})
	kubeconfig, err := cluster.KubeconfigFor(meta.Name)
	Must(s.t, err)
	return kubeconfig
}

// exec runs a program, which must exit with the code and print each of the texts, and no secret.
func (s site) exec(code int, texts []string, program string, args ...string) {
	s.t.Helper()
	bin, err := infra.FindBinDir()
	Must(s.t, err)
	command := exec.CommandContext(s.t.Context(), filepath.Join(bin, program), args...)
	command.Env = []string{"HOME=" + s.t.TempDir()}
	raw, err := command.CombinedOutput()
	output := string(raw)
	if command.ProcessState.ExitCode() != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		s.t.Fatalf("%s %q: %v, want exit code %d and %q:\n%s", program, args, err, code, texts, output)
	}
	for path, value := range s.stored() {
		if !strings.HasSuffix(path, "/services") && value != "" && strings.Contains(output, strings.TrimSpace(value)) || strings.Contains(output, "$2a$") {
			s.t.Errorf("%s printed a hash or %s", program, path)
		}
	}
}

// job runs the command as the chart's Job does, under the Role for these services.
func (s site) job(services, args string, code int, texts ...string) {
	s.t.Helper()
	s.exec(code, texts, "switchyard", append([]string{
		"credentials", "--in-cluster", "--namespace", s.namespace, "--kubeconfig", s.grant(strings.Fields(services)...),
	}, strings.Fields(args)...)...)
}

func (s site) kubectl(args ...string) {
	s.t.Helper()
	s.exec(0, nil, "kubectl", append(args, "--kubeconfig", cluster.Kubeconfig, "--namespace", s.namespace)...)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// generate calls before, if it is given, ahead of each request, which an error fails.
func (s site) generate(options credentials.Options, before func(*http.Request) error) error {
	options.Namespace = s.namespace
	config := cluster.RESTConfig()
	config.QPS = -1
	if before != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if err := before(request); err != nil {
					return nil, err
				}
				return next.RoundTrip(request)
			})
		})
	}
	return credentials.GenerateInCluster(s.t.Context(), kubernetes.NewForConfigOrDie(config).CoreV1(), options)
}

// values are the contents of Secrets, by "name/key".
type values map[string]string

func (s site) stored() values {
	list, err := admin.CoreV1().Secrets(s.namespace).List(s.t.Context(), metav1.ListOptions{})
	Must(s.t, err)
	all := values{}
	for _, secret := range list.Items {
		for key, value := range secret.Data {
			all[secret.Name+"/"+key] = string(value)
		}
	}
	return all
}

func (s site) expectChanged(before values, want string) {
	s.t.Helper()
	after, either := s.stored(), maps.Clone(before)
	maps.Copy(either, after)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(path string) bool { return before[path] == after[path] })
	Must(s.t, Equal("the keys that changed", strings.Join(changed, " "), want))
}

// expectSound checks that each password fits its hash, that all trust the
// servers' certificate, and that a further run has nothing to write.
func (s site) expectSound() {
	s.t.Helper()
	stored := s.stored()
	var accounts struct{ Users map[string]string }
	Must(s.t, json.Unmarshal([]byte(stored["nats-server/users.json"]), &accounts))
	server, err := tls.X509KeyPair([]byte(stored["nats-server/tls.crt"]), []byte(stored["nats-server/tls.key"]))
	Must(s.t, err)
	_, err = server.Leaf.Verify(x509.VerifyOptions{Roots: pool(stored["nats-server/ca.crt"]), DNSName: "nats." + s.namespace + ".svc"})
	Must(s.t, err)
	for path, value := range stored {
		if user, is := strings.CutSuffix(path, "-nats/password"); is && bcrypt.CompareHashAndPassword([]byte(accounts.Users[user]), []byte(value)) != nil {
			s.t.Fatalf("%s does not fit its hash", path)
		}
		if (strings.HasSuffix(path, "/ca.crt") || path == "nats-ca/tls.crt") && value != stored["nats-server/ca.crt"] {
			s.t.Fatalf("%s is not the servers' authority", path)
		}
	}
	Must(s.t, s.generate(credentials.Options{}, func(request *http.Request) error {
		return Equal("a further run's request", request.Method, http.MethodGet)
	}))
}

func pool(certs string) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certs))
	return roots
}

// broker is a server that was started as its Pod would be.
type broker struct {
	t   *testing.T
	url string
}

func (s site) startBroker() broker {
	s.t.Helper()
	mounted, accounts := s.t.TempDir(), filepath.Join(s.t.TempDir(), "accounts.conf")
	for path, value := range s.stored() {
		if key, is := strings.CutPrefix(path, "nats-server/"); is {
			Must(s.t, os.WriteFile(filepath.Join(mounted, key), []byte(value), 0o400))
		}
	}
	s.exec(0, nil, "switchyard", "credentials", "accounts", "--from", mounted, "--out", accounts)
	config := fmt.Sprintf("%s\ntls {cert_file: %q, key_file: %q}\n", read(s.t, accounts), filepath.Join(mounted, "tls.crt"), filepath.Join(mounted, "tls.key"))
	server, err := infra.StartBroker(s.t.Context(), infra.BrokerOptions{Dir: s.t.TempDir(), ExtraConfig: config})
	Must(s.t, err)
	s.t.Cleanup(server.Stop)
	return broker{s.t, server.URL()}
}

// login uses what the user's Secret has among the values.
func (b broker) login(from values, user string) error {
	conn, err := nats.Connect(b.url, nats.UserInfo(user, from[user+"-nats/password"]), nats.Timeout(time.Minute),
		nats.Secure(&tls.Config{RootCAs: pool(from[user+"-nats/ca.crt"])}))
	if err != nil {
		return fmt.Errorf("log in as %s: %w", user, err)
	}
	conn.Close()
	return nil
}

func (b broker) expectLogins(from values, services ...string) {
	b.t.Helper()
	for _, user := range slices.Concat(shippedUsers, services) {
		Must(b.t, b.login(from, user))
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(content)
}
