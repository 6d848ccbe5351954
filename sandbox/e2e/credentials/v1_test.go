package credentials_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"
	"github.com/switchyard-k8s/switchyard/internal/testing/frozen"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// storeV1 applies the Secrets as the first release's manual did, with the
// service greeter. It returns them, with the two that stayed in the directory.
//
// The fixture is that release's own accounts.conf for the passwords below. The
// keys are made here, so that nothing in the repository can be taken for a leak.
func (s site) storeV1() values {
	packed, err := gzip.NewReader(bytes.NewReader(frozen.Read(s.t, "accounts.conf.gz")))
	Must(s.t, err)
	accounts, err := io.ReadAll(packed)
	Must(s.t, err)
	ca, err := pki.NewAuthority("switchyard-nats-ca")
	Must(s.t, err)
	hosts := strings.ReplaceAll("nats nats.NS nats.NS.svc nats.NS.svc.cluster.local *.nats-peers *.nats-peers.NS.svc *.nats-peers.NS.svc.cluster.local", "NS", s.namespace)
	server, err := ca.Peer("nats-server", strings.Fields(hosts)...)
	Must(s.t, err)
	secrets := map[string]map[string][]byte{
		"nats-ca":     {"tls.crt": ca.Cert, "tls.key": ca.Key},
		"nats-server": {"accounts.conf": accounts, "ca.crt": ca.Cert, "tls.crt": server.Cert, "tls.key": server.Key},
	}
	for _, user := range slices.Concat(shippedUsers, greeter.Services) {
		secrets[user+"-nats"] = map[string][]byte{"password": []byte("not-secret-" + user), "ca.crt": ca.Cert}
	}
	all := values{}
	for name, data := range secrets {
		for key, value := range data {
			all[name+"/"+key] = string(value)
		}
		if name != "nats-ca" && name != "operator-nats" {
			secret := applycorev1.Secret(name, s.namespace).WithLabels(map[string]string{"app.kubernetes.io/part-of": "switchyard"}).WithData(data)
			_, err := admin.CoreV1().Secrets(s.namespace).Apply(s.t.Context(), secret, metav1.ApplyOptions{FieldManager: "kubectl"})
			Must(s.t, err)
		}
	}
	return all
}

// v1Directory returns the directory from which storeV1's Secrets came.
func v1Directory(t *testing.T, v1 values) string {
	dir, files := t.TempDir(), values{".gitignore": "# Switchyard credentials, format 1\n*\n"}
	maps.Copy(files, v1)
	for path, content := range files {
		path = filepath.Join(dir, strings.Replace(path, "-nats/", "/", 1))
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

const upgradedKeys = "nats-server/accounts.conf nats-server/users.json viewer-nats/ca.crt viewer-nats/password watcher-nats/hmac.key"

func TestV1SecretsAreAdoptedWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v1 := s.storeV1()
	before := s.stored()
	s.startBroker().expectLogins(v1, "greeter")

	s.job("", "--service=", 0, "Kept the account of greeter", "Kept the operator's login", "Kept the authority")
	s.expectChanged(before, upgradedKeys)
	s.expectSound()
	s.startBroker().expectLogins(v1, "greeter")
	Must(t, s.startBroker().login(s.stored(), "viewer"))

	s.job("greeter second", "--service=greeter,second", 0)
	s.job("second", "--service=second --rotate=operator", 0, "Removed the account of greeter")
	broker := s.startBroker()
	broker.expectLogins(s.stored(), "second")
	broker.expectRefusal(v1, "greeter")
	broker.expectRefusal(v1, "operator")
}

func TestV1AuthorityIsNeverReplacedUnasked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v1 := s.storeV1()
	before := s.stored()
	s.job("", "--host=broker.example", 1, "it lacks broker.example", "key is not in the cluster", "create secret tls nats-ca")
	s.job("", "--rotate=nats-server", 1, "key is not in the cluster")
	s.job("", "--rotate=nats-ca", 2, "would lock out greeter")
	s.expectChanged(before, "")

	dir := filepath.Join(v1Directory(t, v1), "nats-ca")
	s.kubectl("create", "secret", "tls", "nats-ca", "--cert", filepath.Join(dir, corev1.TLSCertKey), "--key", filepath.Join(dir, corev1.TLSPrivateKeyKey))
	before = s.stored()
	s.job("", "--host=broker.example", 0)
	s.expectChanged(before, "nats-server/accounts.conf nats-server/tls.crt nats-server/tls.key nats-server/users.json viewer-nats/ca.crt viewer-nats/password watcher-nats/hmac.key")
	s.startBroker().expectLogins(v1, "greeter")
}

func TestV1DirectoryIsAppliedOverItsSecretsAndThenAdopted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v1 := s.storeV1()
	before, dir := s.stored(), v1Directory(t, v1)
	s.exec(0, nil, "switchyard", "credentials", "--dir", dir, "--namespace", s.namespace)
	s.kubectl("apply", "--server-side", "--filename", filepath.Join(dir, credentials.SecretsFile))
	s.expectChanged(before, upgradedKeys)

	before = s.stored()
	s.job("", "--service=", 0, "Kept the account of greeter", "Kept the operator's login")
	s.expectChanged(before, "")
	s.startBroker().expectLogins(v1, "greeter")
}

// A client-side apply leaves the old accounts in the Secret, where they must not count.
func TestV1AccountsLeftBehindAreIgnored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v1 := s.storeV1()
	dir := v1Directory(t, v1)
	s.exec(0, nil, "switchyard", "credentials", "--dir", dir, "--namespace", s.namespace, "--rotate", "greeter")
	s.kubectl("apply", "--filename", filepath.Join(dir, credentials.SecretsFile))
	Must(t, Equal("the old accounts are there", s.stored()["nats-server/accounts.conf"] != "", true))
	broker := s.startBroker()
	broker.expectRefusal(v1, "greeter")
	Must(t, broker.login(s.stored(), "greeter"))
}
