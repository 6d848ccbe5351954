package guest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
)

// discover learns whom to trust as kubeadm does: the token vouches for
// cluster-info, the pins for the authority in it, and that for the server.
func (g *guest) discover(ctx context.Context) (cluster, error) {
	unverified, err := g.fetchClusterInfo(ctx, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return cluster{}, err
	}
	found, err := parseClusterInfo(unverified, g.join.pins)
	if err != nil {
		return cluster{}, fmt.Errorf("cluster-info: %w", err)
	}
	verified, err := g.fetchClusterInfo(ctx, &tls.Config{RootCAs: found.roots})
	if err != nil {
		return cluster{}, err
	}
	if verified != unverified {
		return cluster{}, errors.New("cluster-info differs when fetched over verified TLS")
	}
	return found, nil
}

// fetchClusterInfo returns the kubeconfig in cluster-info, once the token has
// signed it.
func (g *guest) fetchClusterInfo(ctx context.Context, tlsConfig *tls.Config) (kubeconfig string, err error) {
	api, err := connect("https://"+g.join.endpoint, tlsConfig, "")
	if err != nil {
		return "", err
	}
	defer api.close()
	err = g.retry(ctx, "fetch cluster-info", func() error {
		info, err := api.core.ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
		if err != nil {
			return err
		}
		kubeconfig = info.Data["kubeconfig"]
		id, secret, _ := strings.Cut(g.join.token, ".")
		return verifySignature(info.Data["jws-kubeconfig-"+id], kubeconfig, secret)
	})
	return kubeconfig, err
}

// verifySignature checks an HS256 JWS whose payload is detached.
func verifySignature(jws, payload, secret string) error {
	header, signature, signed := strings.Cut(jws, "..")
	if !signed {
		return errors.New("it has no signature for the token")
	}
	encode := base64.RawURLEncoding.EncodeToString
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(header + "." + encode([]byte(payload))))
	if !hmac.Equal([]byte(signature), []byte(encode(mac.Sum(nil)))) {
		return errors.New("its signature does not match the token")
	}
	return nil
}

func parseClusterInfo(kubeconfig string, pins []string) (cluster, error) {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil {
		return cluster{}, err
	}
	entry := config.Clusters[""]
	if entry == nil || len(config.Clusters) != 1 {
		return cluster{}, errors.New("want exactly one cluster, with no name")
	}
	hostPort, secure := strings.CutPrefix(entry.Server, "https://")
	if !secure {
		return cluster{}, fmt.Errorf("the server %q does not use HTTPS", entry.Server)
	}
	if err := checkLoopback(hostPort); err != nil {
		return cluster{}, err
	}
	authorities, err := cert.ParseCertsPEM(entry.CertificateAuthorityData)
	if err != nil {
		return cluster{}, err
	}
	found := cluster{server: entry.Server, roots: x509.NewCertPool()}
	pinned := false
	for _, authority := range authorities {
		found.roots.AddCert(authority)
		hash := fmt.Sprintf("sha256:%x", sha256.Sum256(authority.RawSubjectPublicKeyInfo))
		pinned = pinned || slices.ContainsFunc(pins, func(pin string) bool { return strings.EqualFold(pin, hash) })
	}
	if !pinned {
		return cluster{}, errors.New("the cluster's authority matches none of caCertHashes")
	}
	return found, nil
}
