package locate

import (
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	// clientPort names the broker's port in its Pods.
	clientPort     = "client"
	forwardTimeout = 5 * time.Second
)

// tunnel reaches the broker's Pods as kubectl port-forward does, but opens no port on this machine.
type tunnel struct {
	installation
	pods []corev1.Pod
}

// dial tries the ready Pods first. A server without a majority is not ready, and may still tell why.
func (t tunnel) dial(string, string) (net.Conn, error) {
	var failures []error
	for _, ready := range []bool{true, false} {
		for _, i := range mathrand.Perm(len(t.pods)) {
			if pod := t.pods[i]; isReady(pod) == ready {
				conn, err := t.forward(pod)
				if err == nil {
					return conn, nil
				}
				failures = append(failures, fmt.Errorf("forward to Pod %s/%s: %w", pod.Namespace, pod.Name, err))
			}
		}
	}
	return nil, failures[0]
}

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func portOf(pod corev1.Pod) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == clientPort {
				return port.ContainerPort
			}
		}
	}
	return nats.DefaultPort
}

func (t tunnel) forward(pod corev1.Pod) (net.Conn, error) {
	session, err := t.upgrade(pod)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, fmt.Sprint(portOf(pod)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(headers)
	}
	// The kubelet waits for both.
	failures, err := open(corev1.StreamTypeError)
	var data httpstream.Stream
	if err == nil {
		data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	// A pipe has the deadlines that a stream lacks.
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // Whoever reads near sees the end.
		_, _ = far.Close(), session.Close()
	}
	go relay(far, data)
	go relay(data, far)
	go func() {
		if text, _ := io.ReadAll(failures); len(text) > 0 {
			_ = far.Close()
		}
	}()
	return near, nil
}

// upgrade prefers WebSockets, which more proxies carry. It gives up on a Node that is silent.
func (t tunnel) upgrade(pod corev1.Pod) (httpstream.Connection, error) {
	address := t.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(t.config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, t.config)
	if err != nil {
		return nil, err
	}
	dialer := portforward.NewFallbackDialerForStreaming(webSocket, spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address), func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	type result struct {
		session httpstream.Connection
		err     error
	}
	done, abandoned := make(chan result), make(chan struct{})
	go func() {
		session, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
		select {
		case done <- result{session, err}:
		case <-abandoned:
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.session, r.err
	case <-time.After(forwardTimeout):
		close(abandoned)
		return nil, fmt.Errorf("no answer within %v", forwardTimeout)
	}
}
