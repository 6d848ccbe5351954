package guest

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	certificatesv1client "k8s.io/client-go/kubernetes/typed/certificates/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// client is one connection to an API server, with the few groups a guest uses.
type client struct {
	core         corev1client.CoreV1Interface
	certificates certificatesv1client.CertificatesV1Interface
	coordination coordinationv1client.CoordinationV1Interface
	transport    *http.Transport
}

// connect builds its own transport: client-go's would honour a proxy, and be
// cached beyond the guest's life.
func connect(server string, tlsConfig *tls.Config, token string) (*client, error) {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkLoopback(address) }}
	c := &client{transport: &http.Transport{
		DialContext:       dialer.DialContext,
		TLSClientConfig:   tlsConfig,
		ForceAttemptHTTP2: true,
		// This also ends a connection that was still busy when close was called.
		IdleConnTimeout: 30 * time.Second,
	}}
	httpClient := &http.Client{
		Transport:     c.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if token != "" {
		httpClient.Transport = transport.NewBearerAuthRoundTripper(token, c.transport)
	}
	config := &rest.Config{Host: server, QPS: -1, WarningHandler: rest.NoWarnings{}}
	config.ContentType = runtime.ContentTypeProtobuf

	var err error
	if c.core, err = corev1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.certificates, err = certificatesv1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.coordination, err = coordinationv1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *client) close() { c.transport.CloseIdleConnections() }

func checkLoopback(hostPort string) error {
	host, port, _ := net.SplitHostPort(hostPort)
	_, portErr := strconv.ParseUint(port, 10, 16)
	ip, _ := netip.ParseAddr(host)
	if portErr != nil || host != "localhost" && !ip.IsLoopback() {
		return fmt.Errorf("%q is not a loopback host:port", hostPort)
	}
	return nil
}
