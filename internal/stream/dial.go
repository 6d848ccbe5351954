package stream

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const dialTimeout = 3 * time.Second

// Dial is [Connect] for a tool: it tries each broker once, and never reconnects.
func Dial(options Options, name string) (*Conn, error) {
	clientOptions, err := options.clientOptions()
	if err != nil {
		return nil, err
	}
	c, dialer := newConn(), &tellingDialer{dial: options.Dial}
	if c.viewer = options.User == Viewer; c.viewer {
		name = Viewer
	}
	if dialer.dial == nil {
		dialer.dial = (&net.Dialer{Timeout: dialTimeout}).Dial
	}
	c.nc, err = nats.Connect(options.URL, append(clientOptions,
		nats.Name(name),
		nats.CustomInboxPrefix(InboxPrefix(name)),
		nats.NoReconnect(),
		nats.Timeout(dialTimeout),
		nats.SetCustomDialer(dialer),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.renewLink() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.renewLink() // No answer will come. Refusal says why.
			}
		}),
	)...)
	if cause := dialer.failure.Load(); cause != nil && errors.Is(err, nats.ErrNoServers) {
		err = *cause
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("the broker refused the login: check --nats-user and --nats-password-file (%w)", err)
	case err != nil:
		return nil, fmt.Errorf("cannot connect to the broker: %w", err)
	}
	if c.js, err = jetstream.New(c.nc, jetstream.WithPublishAsyncTimeout(requestTimeout)); err != nil {
		c.nc.Close()
		return nil, err
	}
	return c, nil
}

// IsViewer reports whether the login is the read-only one.
func (c *Conn) IsViewer() bool { return c.viewer }

// Refusal returns the permission that the broker last denied, or nil.
func (c *Conn) Refusal() error {
	if err := c.nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	return nil
}

// tellingDialer keeps the cause that the client reduces to "no servers available".
type tellingDialer struct {
	dial    func(network, address string) (net.Conn, error)
	failure atomic.Pointer[error]
}

func (d *tellingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(network, address)
	if err != nil {
		d.failure.Store(&err)
	}
	return conn, err
}
