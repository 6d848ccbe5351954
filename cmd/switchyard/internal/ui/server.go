// Package ui serves a read-only web view on loopback. Pages are rendered here, and a small script keeps them current.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/lru"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

//go:embed static
var static embed.FS

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
	// pageTimeout bounds what one page asks of the broker or of git.
	pageTimeout = 20 * time.Second
	// maxQueryBytes bounds a search, whose cost grows with its words.
	maxQueryBytes = 8 << 10
)

// Config says what to show.
type Config struct {
	// Dial is called again whenever the connection is lost.
	Dial func(context.Context) (*stream.Conn, error)
	// Port may be 0.
	Port uint16
	// Archive may be nil. RestoreFlags lead archiver restore to it, and to the cluster.
	Archive      *gitstore.Copy
	RestoreFlags []string
	// Concealed are the credentials to hide, beside those that are recognised.
	Concealed credential.Rules
}

type server struct {
	// root starts every path. It is the run's secret: other users of this machine can connect too, and a cookie would go to every port.
	root      string
	monitor   *monitor
	archive   *archive
	diffs     *lru.Cache
	concealed credential.Rules
}

// Serve calls ready with the address, and returns when ctx ends. No outage makes it return, but a bad setting does.
func Serve(ctx context.Context, config Config, ready func(address string)) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), config.Port).String())
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	s := &server{root: "/" + strings.ToLower(rand.Text()) + "/", monitor: &monitor{dial: config.Dial}, diffs: lru.New(cachedDiffs), concealed: config.Concealed}
	web := &http.Server{Handler: s.guard(s.routes()), ReadHeaderTimeout: 10 * time.Second}
	tasks, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() { _ = web.Close() })
	if config.Archive != nil {
		s.archive = &archive{Copy: config.Archive, restoreFlags: config.RestoreFlags}
		tasks.Go(func() error { return s.archive.follow(running) })
	}
	tasks.Go(func() error { return s.monitor.run(running) })
	tasks.Go(func() error { return web.Serve(listener) })
	if s.monitor.awaitFirstLook(running) == nil {
		ready("http://" + listener.Addr().String() + s.root)
	}
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for path, build := range map[string]builder{"{$}": s.overview, "changes": s.changes, "compare": s.compare, "objects": s.objects, "object": s.object} {
		mux.Handle("GET /"+path, s.render(build))
	}
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	return http.StripPrefix(strings.TrimSuffix(s.root, "/"), mux)
}

// guard lets in only this machine's own browser, with the address that was printed.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		// A site can point its own name at loopback.
		host, origin, site := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		switch path := r.URL.Path; {
		case !slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, host):
			http.Error(w, "This is served only under the names of loopback.", http.StatusMisdirectedRequest)
		case origin != "" && origin != "http://"+r.Host, site == "cross-site", site == "same-site":
			http.Error(w, "This is not served to other sites. Paste its address into the browser.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(path[:min(len(path), len(s.root))]), []byte(s.root)) == 0:
			http.Error(w, "Open the whole address that switchyard ui printed. It is new for each run.", http.StatusForbidden)
		case len(r.URL.RawQuery) > maxQueryBytes:
			http.Error(w, "The query is over 8 KiB.", http.StatusRequestURITooLong)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
