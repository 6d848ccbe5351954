// Package bootstrap makes what a VM needs in order to join with kubeadm. It does no I/O.
package bootstrap

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	labelOwner = "switchyard.dev/machine-uid"

	keyID, keySecret, keyExpiration = "token-id", "token-secret", "expiration"
)

// Token is a bootstrap token's Secret. It is never printed.
type Token struct{ *corev1.Secret }

func (Token) String() string { return "(token)" }

func tokenID(owner types.UID, serial int32) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "token/%s/%d", owner, serial))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:6]
}

// SecretName is the same for each attempt at one VM, so that a retry finds its token.
func SecretName(owner types.UID, serial int32) string {
	return "bootstrap-token-" + tokenID(owner, serial)
}

// NewToken returns a token with a random secret.
func NewToken(owner metav1.Object, serial int32, expires time.Time) Token {
	token := Token{&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: SecretName(owner.GetUID(), serial), Labels: map[string]string{labelOwner: string(owner.GetUID())}},
		Type:       corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			keyID: []byte(tokenID(owner.GetUID(), serial)), keySecret: []byte(strings.ToLower(rand.Text()[:16])),
			"usage-bootstrap-authentication": []byte("true"), "usage-bootstrap-signing": []byte("true"),
			"auth-extra-groups": []byte("system:bootstrappers:kubeadm:default-node-token"),
			"description":       fmt.Appendf(nil, "Joins Machine %s/%s.", owner.GetNamespace(), owner.GetName()),
		},
	}}
	token.SetExpiry(expires)
	return token
}

// BelongsTo is false for another's token whose short ID is the same by chance.
func (t Token) BelongsTo(owner types.UID) bool { return t.Labels[labelOwner] == string(owner) }

// Expiry is the zero time if it cannot be read.
func (t Token) Expiry() time.Time {
	expires, _ := time.Parse(time.RFC3339, string(t.Data[keyExpiration]))
	return expires
}

// SetExpiry changes the Secret.
func (t Token) SetExpiry(expires time.Time) {
	t.Data[keyExpiration] = []byte(expires.UTC().Format(time.RFC3339))
}

func (t Token) value() string { return string(t.Data[keyID]) + "." + string(t.Data[keySecret]) }
