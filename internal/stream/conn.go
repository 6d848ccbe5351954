// Package stream is everything that Switchyard asks of NATS JetStream: its
// streams, the names on them, and reads and writes that survive a broker's faults.
package stream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
)

const (
	requestTimeout = 5 * time.Second
	// A request to a leader that has frozen is lost. After one, the next get electionRetry
	// for as long as an election can take, so that they notice its end soon.
	electionRetry = time.Second
	maxElection   = 10 * time.Second
	// hedgeInterval spaces the repeats of a request that is safe to repeat.
	hedgeInterval = 400 * time.Millisecond
	healthPart    = "broker"
	apiPrefix     = "$JS.API."
	// A server that leaves the pings of pingLimit intervals unanswered is given up.
	pingInterval = time.Second
	pingLimit    = 2
)

// ErrDisconnected reports that the connection is down, or was during the call.
var ErrDisconnected = errors.New("not connected to the broker")

// Conn is a connection to the broker.
type Conn struct {
	nc *nats.Conn
	js jetstream.JetStream
	// id is unique to the connection.
	id string
	// viewer says that the login is the read-only one.
	viewer bool

	mu      sync.Mutex
	streams map[string]jetstream.Stream
	// link ends at the next disconnect, when replies in flight may be lost.
	link     context.Context
	dropLink context.CancelFunc
	// lost is when the last request was sent that got no answer in the full time.
	lost time.Time
}

func newConn() *Conn {
	c := &Conn{id: rand.Text(), streams: map[string]jetstream.Stream{}}
	c.link, c.dropLink = context.WithCancel(context.Background())
	return c
}

// Connect returns at once, whether or not the broker is up, and keeps the
// board told of the connection's state. It reconnects for ever.
func Connect(options Options, service string, log *zap.Logger, board *health.Board) (*Conn, error) {
	clientOptions, err := options.clientOptions()
	if err != nil {
		return nil, err
	}
	c := newConn()
	up := func(*nats.Conn) { board.Report(healthPart, nil) }
	down := func(_ *nats.Conn, err error) {
		if err != nil {
			board.Report(healthPart, fmt.Errorf("%w: %w", ErrDisconnected, err))
		}
	}
	board.Pending(healthPart, "connecting")
	c.nc, err = nats.Connect(options.URL, append(clientOptions,
		nats.Name(service),
		nats.CustomInboxPrefix(InboxPrefix(service)),
		nats.SkipHostLookup(),
		nats.SetCustomDialer(newRedialer()),
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(200*time.Millisecond),
		// Without a buffer, a write that we gave up on is not sent later.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(pingInterval),
		nats.MaxPingsOutstanding(pingLimit),
		nats.ConnectHandler(up),
		nats.ReconnectHandler(up),
		nats.ReconnectErrHandler(down),
		nats.DisconnectErrHandler(func(nc *nats.Conn, err error) {
			c.renewLink()
			down(nc, err)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error("The broker reported an error", zap.Error(err))
		}),
	)...)
	if err != nil {
		return nil, fmt.Errorf("connect to the broker: %w", err)
	}
	if c.js, err = jetstream.New(c.nc, jetstream.WithPublishAsyncTimeout(requestTimeout)); err != nil {
		c.nc.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects.
func (c *Conn) Close() { c.nc.Close() }

// Reconnects counts the connections after the first.
func (c *Conn) Reconnects() uint64 { return c.nc.Stats().Reconnects }

// Subscribe passes on the messages that are published under a prefix from now
// on. Some may be missed, so they serve only as hints.
//
// There is no way to subscribe to one subject, on purpose: that would let any
// service aim a push consumer at it, and so overwrite its record.
func (c *Conn) Subscribe(prefix string, handle func(subject string, data []byte)) (stop func(), err error) {
	sub, err := c.nc.Subscribe(prefix+">", func(msg *nats.Msg) { handle(msg.Subject, msg.Data) })
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s>: %w", prefix, err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

func (c *Conn) renewLink() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLink()
	c.link, c.dropLink = context.WithCancel(context.Background())
}

// whileConnected runs call with a context that a disconnect ends.
func (c *Conn) whileConnected(ctx context.Context, call func(context.Context) error) error {
	c.mu.Lock()
	link := c.link
	c.mu.Unlock()
	if !c.nc.IsConnected() {
		return ErrDisconnected
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(link, cancel)()
	err := call(ctx)
	if link.Err() != nil && errors.Is(err, context.Canceled) {
		return ErrDisconnected
	}
	return err
}

// request is whileConnected with a time limit.
func (c *Conn) request(ctx context.Context, call func(context.Context) error) error {
	sent, limit := time.Now(), requestTimeout
	c.mu.Lock()
	if sent.Sub(c.lost) < maxElection {
		limit = electionRetry
	}
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := c.whileConnected(ctx, call)
	if errors.Is(err, context.DeadlineExceeded) && time.Since(sent) >= requestTimeout {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lost = sent
	}
	return err
}

// once is request for a call that returns something.
func once[T any](ctx context.Context, c *Conn, call func(context.Context) (T, error)) (value T, _ error) {
	err := c.request(ctx, func(ctx context.Context) (err error) {
		value, err = call(ctx)
		return err
	})
	return value, err
}

// hedged is once for an idempotent call with a small answer. It repeats the call while no answer has come and takes the
// first, so that a new leader is heard at once, and a slow one is still waited for.
func hedged[T any](ctx context.Context, c *Conn, call func(context.Context) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var first answer
	err := c.request(ctx, func(ctx context.Context) error {
		for answers := make(chan answer, 1); ; {
			go func() {
				value, err := call(ctx)
				select {
				case answers <- answer{value, err}:
				default:
				}
			}()
			select {
			case first = <-answers:
				return first.err
			case <-time.After(hedgeInterval):
			}
		}
	})
	return first.value, err
}

// call makes a request of the JetStream API that the client library cannot.
func call[T any](ctx context.Context, c *Conn, request *nats.Msg, reply *T) error {
	return c.request(ctx, func(ctx context.Context) error {
		msg, err := c.nc.RequestMsgWithContext(ctx, request)
		if err != nil {
			return err
		}
		var failure apiFailure
		if json.Unmarshal(msg.Data, &failure) == nil && failure.Error != nil {
			return failure.Error
		}
		return json.Unmarshal(msg.Data, reply)
	})
}

// apiFailure is how the JetStream API says no.
type apiFailure struct {
	Error *jetstream.APIError `json:"error"`
}

// handle returns the client library's handle of the named stream.
func (c *Conn) handle(ctx context.Context, name string) (stream jetstream.Stream, err error) {
	c.mu.Lock()
	stream = c.streams[name]
	c.mu.Unlock()
	if stream != nil {
		return stream, nil
	}
	if stream, err = c.js.Stream(ctx, name); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[name] = stream
	return stream, nil
}

// onEvents makes a request of the stream of events.
func (c *Conn) onEvents(ctx context.Context, call func(context.Context, jetstream.Stream) error) error {
	return c.request(ctx, func(ctx context.Context) error {
		stream, err := c.handle(ctx, event.Stream)
		if err != nil {
			return err
		}
		return call(ctx, stream)
	})
}

// last returns the newest message that matches the filter, or nil. It asks the
// stream's leader, as our streams do not allow direct gets, which can be stale.
func (c *Conn) last(ctx context.Context, name, filter string) (*jetstream.RawStreamMsg, error) {
	ask := hedged[*jetstream.RawStreamMsg]
	if name == event.Stream && !strings.HasPrefix(filter, EpochPrefix) {
		ask = once // An object may take long because it is large, and repeats would then swamp the connection.
	}
	msg, err := ask(ctx, c, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		stream, err := c.handle(ctx, name)
		if err != nil {
			return nil, err
		}
		return stream.GetLastMsgForSubject(ctx, filter)
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("read %s: %w", filter, err)
	}
	return msg, nil
}

func hasErrorCode(err error, code jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && apiErr.ErrorCode == code
}
