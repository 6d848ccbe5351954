package chaos_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
)

// firstOf returns a field of the only entry of a list in the status.
func firstOf(o *unstructured.Unstructured, field string, list ...string) (value string) {
	if entries, _, _ := unstructured.NestedSlice(o.Object, append([]string{"status"}, list...)...); len(entries) == 1 {
		value, _ = entries[0].(map[string]any)[field].(string)
	}
	return value
}

func (r *rig) gatewayAddress(ctx context.Context) (string, error) {
	gateways, _ := r.resource("gateways" + gatewayAPI)
	edge, err := gateways.Get(ctx, "edge", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return firstOf(edge, "value", "addresses"), nil
}

// get sends a real request to an address, which must reach the backend.
func (r *rig) get(address, url string) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return r.Avi.DialContext(ctx, network, address+":80")
	}}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if !strings.Contains(string(body), backendServer) {
		err = fmt.Errorf("%s at %s answers %s: %s", url, address, response.Status, body)
	}
	return errors.Join(err, response.Body.Close())
}

// shownVersion returns that of the certificate which a host's clients get, if it is the host's own.
func (r *rig) shownVersion(ctx context.Context, address, host string) int {
	conn, err := r.Avi.DialContext(ctx, "tcp", address+":443")
	if err != nil {
		return check.Unversioned
	}
	secured := tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	defer func() { _ = secured.Close() }()
	if secured.HandshakeContext(ctx) != nil || secured.ConnectionState().PeerCertificates[0].VerifyHostname(host) != nil {
		return check.Unversioned
	}
	return versionOfLabel(secured.ConnectionState().PeerCertificates[0].Subject.CommonName)
}

// compareTraffic follows a request from the address in each status to a server, and looks for objects of no one's.
func (r *rig) compareTraffic(ctx context.Context, cluster check.Versions, objects map[*family][]unstructured.Unstructured) (findings []check.Finding) {
	for _, o := range slices.Concat(objects[services], objects[ingresses]) {
		address := firstOf(&o, "ip", "loadBalancer", "ingress")
		if number, isSecure := strings.CutPrefix(o.GetName(), "secure-"); isSecure {
			name := certificates.prefix + "-" + number
			if shown := r.shownVersion(ctx, address, name+hostSuffix); shown != cluster[name] || address == "" {
				findings = append(findings, check.Found(check.Diverged, "clients at %q get version %d of %s, want %d", address, shown, name, cluster[name]))
			}
		}
		version, ours := cluster[o.GetName()]
		if !ours {
			continue
		}
		query, server := avisim.Query{Address: address, Port: version}, addressOf(cluster[endpointsOf(o.GetName())])
		if o.GetKind() == "Ingress" {
			query, server = avisim.Query{Address: address, Port: 80, Host: o.GetName() + hostSuffix, Path: fmt.Sprint("/v", version)}, backendServer
		}
		if answer, err := r.Avi.Route(query); !slices.Equal(answer.Servers, []string{server + ":8080"}) {
			findings = append(findings, check.Found(check.Diverged, "a request for %s at %q reaches %v (%v), want %s", o.GetName(), address, answer.Servers, err, server))
		}
	}
	address, addressErr := r.gatewayAddress(ctx)
	for _, o := range objects[routes] {
		if err := errors.Join(addressErr, r.get(address, "http://"+o.GetName()+hostSuffix+routePath(o.GetName(), max(cluster[o.GetName()], 1)))); err != nil {
			findings = append(findings, check.Found(check.Diverged, "%v", err))
		}
	}
	for _, o := range r.aviObjects() {
		if _, exists := cluster[o.owner()]; !exists && workloadName.MatchString(o.owner()) && !strings.HasPrefix(o.owner(), certificates.prefix) {
			findings = append(findings, check.Found(check.Leftover, "Avi still has a %s of %s", o.kind, o.owner()))
		}
	}
	return findings
}
