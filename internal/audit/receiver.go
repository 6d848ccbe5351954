// Package audit takes the API server's audit events, and keeps of each write only who asked for it.
package audit

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	certutil "k8s.io/client-go/util/cert"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// clientName is the common name of the one certificate that may send events, should its authority sign others.
	clientName = "kube-apiserver"
	// maxBodyBytes has room for a full batch of objects of a few hundred KiB.
	maxBodyBytes     = 256 << 20
	concurrentWrites = 32
	requestTimeout   = time.Minute
	drainLimit       = 2 * time.Second
)

// The files of --audit-tls-dir.
const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
)

// Options say where to receive. The zero value receives nothing.
type Options struct{ Addr, TLSDir string }

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Addr, "audit-addr", "", "`address` at which to receive the API server's audit events; unset means nowhere")
	flags.StringVar(&o.TLSDir, "audit-tls-dir", "", "`directory` with the tls.crt and tls.key for that, and the ca.crt that vouches for the API server")
}

// tlsConfig reads the files, so that each connection has the latest.
func (o Options) tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(o.TLSDir, certFile), filepath.Join(o.TLSDir, keyFile))
	if err != nil {
		return nil, err
	}
	authorities, err := certutil.NewPool(filepath.Join(o.TLSDir, caFile))
	return &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authorities,
		VerifyConnection: func(state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; name != clientName {
				return fmt.Errorf("the client's certificate is for %q, and only %s may send audit events", name, clientName)
			}
			return nil
		},
	}, err
}

// Receiver serves the API server's webhook. A nil one serves nothing.
type Receiver struct {
	listener net.Listener
	streams  stream.Settings
	log      *zap.Logger
	batches  *prometheus.CounterVec
}

// Listen checks the options, and takes the address.
func Listen(o Options, streams stream.Settings, proc app.Process) (*Receiver, error) {
	r := &Receiver{streams: streams, log: proc.Log, batches: promauto.With(proc.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "switchyard_watcher_audit_batches_total", Help: "Batches of audit events, by what became of them.",
	}, []string{"result"})}
	for _, result := range []string{"stored", "refused", "failed"} {
		r.batches.WithLabelValues(result)
	}
	if o == (Options{}) {
		return nil, nil
	}
	if o.Addr == "" || o.TLSDir == "" {
		return nil, errors.New("--audit-addr and --audit-tls-dir go together")
	}
	if _, err := o.tlsConfig(nil); err != nil {
		return nil, fmt.Errorf("--audit-tls-dir: %w", err)
	}
	var err error
	if r.listener, err = tls.Listen("tcp", o.Addr, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: o.tlsConfig}); err != nil {
		return nil, fmt.Errorf("--audit-addr: %w", err)
	}
	return r, nil
}

// Serve receives until stop is called.
func (r *Receiver) Serve(conn *stream.Conn) (stop func()) {
	if r == nil {
		return func() {}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", func(w http.ResponseWriter, request *http.Request) { r.receive(conn, w, request) })
	server := &http.Server{Handler: mux, ReadTimeout: requestTimeout, ErrorLog: zap.NewStdLog(r.log.Named("audit"))}
	go func() {
		if err := server.Serve(r.listener); !errors.Is(err, http.ErrServerClosed) {
			r.log.Error("No longer receiving audit events", zap.Error(err))
		}
	}()
	// Readers take the stream for the sign that users are worth waiting for.
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ensure := func(ctx context.Context) error { return conn.EnsureAuthorStream(ctx, r.streams) }
		_ = backoff.Policy{First: 25 * time.Millisecond, Max: time.Second}.Retry(ctx, ensure, func(error) {}) // A batch reports that.
	}()
	r.log.Info("Receiving audit events", zap.Stringer("auditAddr", r.listener.Addr()))
	return func() {
		defer cancel()
		ending, stop := context.WithTimeout(ctx, drainLimit)
		defer stop()
		_ = server.Shutdown(ending) // The process ends all the same.
	}
}

// receive answers only once the records are stored.
func (r *Receiver) receive(conn *stream.Conn, w http.ResponseWriter, request *http.Request) {
	result, code := "refused", http.StatusBadRequest
	records, err := decode(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err == nil {
		// Of the failures, the API server tries again only after a 500, a 504 or a 429.
		result, code, err = "failed", http.StatusInternalServerError, r.store(request.Context(), conn, records)
	}
	if err == nil {
		r.batches.WithLabelValues("stored").Inc()
		return
	}
	r.batches.WithLabelValues(result).Inc()
	r.log.Warn("Could not take a batch of audit events", zap.Error(err))
	http.Error(w, err.Error(), code)
}

func (r *Receiver) store(ctx context.Context, conn *stream.Conn, records []record) error {
	catalog, err := protocol.LastCatalog(ctx, conn)
	if err := cmp.Or(err, conn.EnsureAuthorStream(ctx, r.streams)); err != nil {
		return err
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentWrites)
	for _, record := range records {
		if isFollowed(catalog.Value, record.key) {
			writes.Go(func() error {
				_, err := stream.Put(ctx, conn, stream.AuthorSubject(record.key), record.Request, stream.AnyRevision, 0)
				return err
			})
		}
	}
	return writes.Wait()
}

// isFollowed keeps the names of other objects off the broker. A CRD that is too new for the catalog counts as followed.
func isFollowed(catalog event.Catalog, key event.Key) bool {
	if status, watched := catalog.Resources[key.Resource]; watched {
		return status.Scope.Includes(key.Namespace)
	}
	group, _ := key.Resource.Split()
	return catalog.Lacks(key.Resource) && group != "" && !strings.HasSuffix(group, ".k8s.io")
}
