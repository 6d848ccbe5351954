package audit

import (
	_ "embed" // For the policy.
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"
)

// SecretName is that of the Secret which the shipped watcher mounts as --audit-tls-dir.
const SecretName = "watcher-audit"

// The files of [WriteSetup].
const (
	PolicyFile  = "policy.yaml"
	WebhookFile = "webhook.yaml"
	SecretFile  = "secret.yaml"
	TLSDir      = "watcher"
)

//go:embed policy.yaml
var policy []byte

// WriteSetup fills a new directory with what the API server needs to send its events to a URL, and the watcher to receive them there.
// Their authority's key is not kept, so nothing else can ever be signed.
func WriteSetup(dir, server, namespace string) error {
	address, err := url.Parse(server)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
		return &app.SettingError{Message: "--url must be where the API server can reach the watchers, as in https://10.96.0.20:8443"}
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return &app.SettingError{Message: fmt.Sprintf("--dir: %s has files in it: name a new or empty directory", dir)}
	}
	authority, err := pki.NewAuthority("switchyard-audit")
	if err != nil {
		return err
	}
	serving, servingErr := authority.Server("watcher", address.Hostname())
	client, clientErr := authority.Client(clientName)
	webhook, webhookErr := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"switchyard": {Server: server, CertificateAuthorityData: authority.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{clientName: {ClientCertificateData: client.Cert, ClientKeyData: client.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"audit": {Cluster: "switchyard", AuthInfo: clientName}},
		CurrentContext: "audit",
	})
	mounted := map[string][]byte{certFile: serving.Cert, keyFile: serving.Key, caFile: authority.Cert}
	secret, secretErr := yaml.Marshal(corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SecretName}, Data: mounted,
	})
	if err := errors.Join(servingErr, clientErr, webhookErr, secretErr, os.MkdirAll(filepath.Join(dir, TLSDir), 0o700)); err != nil {
		return err
	}
	files := map[string][]byte{".gitignore": []byte("*\n"), PolicyFile: policy, WebhookFile: webhook, SecretFile: secret}
	for name, content := range mounted {
		files[filepath.Join(TLSDir, name)] = content
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := os.WriteFile(filepath.Join(dir, name), files[name], 0o600); err != nil {
			return err
		}
	}
	return nil
}
