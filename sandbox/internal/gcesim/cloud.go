// Package gcesim simulates the instances and zone operations of GCE's compute
// v1 API, strictly: it refuses what GCE is known or likely to refuse, and
// records as a violation each request that a correct client never sends. Each
// running instance has a guest that joins the cluster named in its user data.
//
// It shares no types with the client that it tests, and has never been compared
// with GCE.
package gcesim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/port"
)

const (
	// Project is the only project.
	Project = "sandbox"
	// Zone is the usual zone. There is also us-central1-b.
	Zone = "us-central1-a"

	maxPageSize = 500
)

var zones = []string{Zone, "us-central1-b"}

// Options configures Start.
type Options struct {
	// OperationTime is how long an operation takes to be DONE. Unset, it is 300ms.
	OperationTime time.Duration
	// PageSize is the most items in a page, whatever maxResults says. Unset, it
	// is 500.
	PageSize int
	// NoGuests leaves the user data of every instance unread.
	NoGuests bool
	// Bearer, if set, is the token that every request must carry.
	Bearer string
	// Log gets the violations and what the guests say. Unset, it is silent.
	Log *log.Logger
}

// Cloud is a running simulator. Its methods are safe for concurrent use.
type Cloud struct {
	opts     Options
	endpoint string
	ports    port.Set
	server   *http.Server

	// lifetime ends with Stop, which then waits for the background work.
	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	// mu guards the rest, and every instance and operation.
	mu         sync.Mutex
	serial     uint64
	instances  instanceIndex
	operations operationIndex
	journal    journal
	intercept  func(Request) Fault
}

// Start serves an empty project over plain HTTP on loopback.
func Start(opts Options) (*Cloud, error) {
	if opts.OperationTime < 0 || opts.PageSize < 0 {
		return nil, errors.New("the GCE simulator's OperationTime and PageSize must not be negative")
	}
	opts.OperationTime = cmp.Or(opts.OperationTime, 300*time.Millisecond)
	opts.PageSize = cmp.Or(opts.PageSize, maxPageSize)
	opts.Log = cmp.Or(opts.Log, log.New(io.Discard, "", 0))
	c := &Cloud{opts: opts, instances: instanceIndex{}, operations: newOperationIndex()}

	listener, err := c.listen()
	if err != nil {
		c.ports.Release()
		return nil, fmt.Errorf("start the GCE simulator: %w", err)
	}
	c.endpoint = "http://" + listener.Addr().String() + "/compute/v1/"
	c.lifetime, c.end = context.WithCancel(context.Background())
	c.server = &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: time.Minute, ErrorLog: opts.Log}
	go func() { _ = c.server.Serve(listener) }() // It ends with Stop.
	return c, nil
}

// Stop closes every connection, stops every guest and releases the port. The
// instances and records stay readable. Further calls do nothing.
func (c *Cloud) Stop() {
	_ = c.server.Close() // There is nothing to save.
	c.mu.Lock()
	c.end()
	c.ports.Release()
	c.mu.Unlock()
	c.background.Wait()
}

// Endpoint returns the base URL of the API, with its trailing slash.
func (c *Cloud) Endpoint() string { return c.endpoint }

// Env returns the KEY=value pairs that point a client at the simulator.
func (c *Cloud) Env() []string {
	return []string{"SWITCHYARD_GCE_ENDPOINT=" + c.endpoint, "SWITCHYARD_GCE_AUTH=none"}
}

func (c *Cloud) listen() (net.Listener, error) {
	addr, err := c.ports.Reserve()
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", addr.String())
}

// spawn runs work in the background, unless Stop has begun. It needs mu.
func (c *Cloud) spawn(work func()) bool {
	if c.lifetime.Err() != nil {
		return false
	}
	c.background.Go(work)
	return true
}

// nextID returns an id too large to survive a trip through a float. It needs mu.
func (c *Cloud) nextID() uint64 {
	c.serial++
	return 7_000_000_000_000_000_000 + c.serial
}

func (c *Cloud) zoneURL(zone string) string {
	return c.endpoint + "projects/" + Project + "/zones/" + zone
}

// await waits until gate closes, and reports false if ctx ends first. A nil
// gate is open.
func await(ctx context.Context, gate <-chan struct{}) bool {
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
