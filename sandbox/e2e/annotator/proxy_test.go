package annotator_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// proxy relays requests to the API server as the fixture's user, unless
// intercept answers them. It returns the arguments that send an annotator there.
func (f *fixture) proxy(intercept func(http.ResponseWriter, *http.Request) (answered bool)) []string {
	f.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", f.kubeconfig)
	must(f.t, err)
	target, err := url.Parse(config.Host)
	must(f.t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.ErrorLog = log.New(io.Discard, "", 0) // Every test ends by cutting a watch.
	relay.Transport, err = rest.TransportFor(config)
	must(f.t, err)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			relay.ServeHTTP(w, r)
		}
	}))
	f.t.Cleanup(server.Close)
	return []string{"-master", server.URL}
}

// gate holds a request in flight, as a freeze just after the decision would.
type gate struct {
	f               *fixture
	args            []string
	arrived, opened chan struct{}
	open            func()
}

// holdFirst returns a gate for the first request with the method.
func (f *fixture) holdFirst(method string) *gate {
	f.t.Helper()
	g := &gate{f: f, arrived: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	var taken atomic.Bool
	g.args = f.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == method && taken.CompareAndSwap(false, true) {
			close(g.arrived)
			<-g.opened
		}
		return false
	})
	f.t.Cleanup(g.open)
	return g
}

// meanwhile waits for the request, runs action, and then lets the request through.
func (g *gate) meanwhile(action func()) {
	g.f.t.Helper()
	select {
	case <-g.arrived:
	case <-time.After(patience):
		g.f.t.Fatal("the request never came")
	}
	action()
	g.open()
}
