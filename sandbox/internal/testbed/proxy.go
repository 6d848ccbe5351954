package testbed

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// Intercept returns the address of a proxy that passes on, as the administrator,
// the requests to the API server that handled leaves alone.
func (c *Cluster) Intercept(handled func(http.ResponseWriter, *http.Request) bool) (address string) {
	target, err := url.Parse(c.RESTConfig().Host)
	Must(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(c.RESTConfig())
	Must(c.t, err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !handled(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(server.Close)
	return server.URL
}
