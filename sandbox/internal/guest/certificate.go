package guest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// obtainCertificate trades the token for a kubelet's client certificate.
func (g *guest) obtainCertificate(ctx context.Context, target cluster) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	subject := &pkix.Name{CommonName: "system:node:" + g.join.nodeName, Organization: []string{"system:nodes"}}
	request, err := cert.MakeCSR(key, subject, nil, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	api, err := connect(target.server, &tls.Config{RootCAs: target.roots}, g.join.token)
	if err != nil {
		return tls.Certificate{}, err
	}
	defer api.close()

	var certPEM []byte
	if err := g.retry(ctx, "request a certificate", func() (err error) {
		certPEM, err = requestCertificate(ctx, api, request)
		return err
	}); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}

func requestCertificate(ctx context.Context, api *client, request []byte) ([]byte, error) {
	requests := api.certificates.CertificateSigningRequests()
	created, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    request,
			SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	changes, err := requests.Watch(ctx, metav1.SingleObject(created.ObjectMeta))
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		csr, ok := change.Object.(*certificatesv1.CertificateSigningRequest)
		if !ok || change.Type == watch.Deleted {
			break
		}
		if len(csr.Status.Certificate) > 0 {
			return csr.Status.Certificate, nil
		}
		for _, condition := range csr.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
				return nil, fatalError{fmt.Errorf("certificate request %s: %s: %s", csr.Name, condition.Type, condition.Message)}
			}
		}
	}
	return nil, errors.New("the watch ended with no certificate")
}
