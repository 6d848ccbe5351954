package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A load asks for few at a time, as it must start again if they overflow a request.
	loadBatch = 128
	liveBatch = 512
	// feedExpiry removes the consumer of a process that died.
	feedExpiry = time.Minute
	closeLimit = time.Second
)

var (
	// ErrReincarnated reports that the event stream is not the one the caller knew.
	ErrReincarnated = errors.New("the event stream was replaced")

	errLoaded  = errors.New("loaded")
	errSkipped = errors.New("the broker may have skipped a message")
)

// Feed selects the last message of each matching subject, and all that follow.
type Feed struct {
	Stream string
	// Consumer names the temporary consumer. Only one process may use a name. Unset, a free one is picked.
	Consumer    string
	Filters     []string
	HeadersOnly bool
	// History selects every message that the stream keeps, each once.
	History bool
	// From or Since, with History, leaves out what came before that sequence or time.
	From  uint64
	Since time.Time
	// Incarnation, if it is set, must be the event stream's.
	Incarnation string
}

// Head returns the sequence of the feed's newest message, or 0.
func (c *Conn) Head(ctx context.Context, feed Feed) (head uint64, err error) {
	for _, filter := range feed.Filters {
		msg, err := c.last(ctx, feed.Stream, filter)
		if err != nil {
			return 0, err
		}
		if msg != nil && msg.Sequence >= feed.From && !msg.Time.Before(feed.Since) {
			head = max(head, msg.Sequence)
		}
	}
	return head, nil
}

// Load is [Conn.Follow] up to the first time that it has caught up. It returns
// the position reached.
func (c *Conn) Load(ctx context.Context, feed Feed, handle func(Message)) (position uint64, err error) {
	err = c.Follow(ctx, feed, handle, func(reached uint64) error {
		position = reached
		return errLoaded
	})
	if errors.Is(err, errLoaded) {
		return position, nil
	}
	return 0, err
}

// Follow passes on the feed's messages until ctx ends or anything goes wrong.
// Those of one subject never go backwards, but may repeat before the feed has
// caught up. It calls caughtUp whenever it has passed on all that the stream
// held at the start and nothing more is pending.
func (c *Conn) Follow(ctx context.Context, feed Feed, handle func(Message), caughtUp func(position uint64) error) error {
	// The consumer may land on a broker that lags, so the leader sets the goal.
	head, err := c.Head(ctx, feed)
	if err != nil {
		return err
	}
	follow := func(sized bool) (err error) {
		feed := feed
		if feed.Consumer, err = c.openFeed(ctx, feed); err != nil {
			return err
		}
		defer func() {
			if errors.Is(err, errSilent) { // Its server would be the one to answer.
				c.closeFeed(ctx, feed, closeLimit/10)
			} else {
				c.closeFeed(ctx, feed, closeLimit)
			}
		}()
		if err := c.checkIncarnation(ctx, feed.Incarnation); err != nil {
			return err
		}
		p := &puller{stream: feed.Stream, consumer: feed.Consumer, batch: loadBatch, maxBytes: pullBytes, sized: sized, created: time.Now()}
		p.onMessage = func(msg Message) error { handle(msg); return nil }
		// Until a last-per-subject consumer is through its first messages,
		// nats-server 2.15 silently drops the one that overflows a request.
		if !feed.History {
			p.onOverflow = func() error { return errSkipped }
		}
		p.onDrained = func(position uint64) error {
			if position < head {
				return nil
			}
			p.onOverflow, p.sized, p.batch = nil, false, liveBatch
			return caughtUp(position)
		}
		if head == 0 {
			if err := caughtUp(0); err != nil {
				return err
			}
		}
		return c.pull(ctx, p)
	}
	if err := follow(false); !errors.Is(err, errSkipped) {
		return err
	}
	return follow(true)
}

func (c *Conn) checkIncarnation(ctx context.Context, incarnation string) error {
	if incarnation == "" {
		return nil
	}
	layout, err := c.Layout(ctx)
	if err == nil && layout.Incarnation != incarnation {
		return ErrReincarnated
	}
	return err
}

// openFeed returns the consumer's name.
func (c *Conn) openFeed(ctx context.Context, feed Feed) (name string, err error) {
	config := jetstream.ConsumerConfig{
		FilterSubjects:    feed.Filters,
		DeliverPolicy:     jetstream.DeliverLastPerSubjectPolicy,
		AckPolicy:         jetstream.AckNonePolicy,
		HeadersOnly:       feed.HeadersOnly,
		InactiveThreshold: feedExpiry,
		Replicas:          1,
		MemoryStorage:     true,
		// Otherwise the broker would hand us a half-read namesake.
		Description: "temporary " + rand.Text(),
	}
	switch {
	case feed.From > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, feed.From
	case !feed.Since.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &feed.Since
	case feed.History:
		config.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	for _, name = range c.namesFor(feed) {
		config := config
		config.Name = name
		_, err = hedged(ctx, c, func(ctx context.Context) (jetstream.Consumer, error) {
			return c.js.CreateConsumer(ctx, feed.Stream, config)
		})
		if !errors.Is(err, jetstream.ErrConsumerExists) {
			break
		}
		if name == feed.Consumer { // A predecessor left it.
			c.closeFeed(ctx, feed, hedgeInterval)
		}
	}
	if err != nil {
		return "", fmt.Errorf("create consumer %s: %w", name, err)
	}
	return name, nil
}

// namesFor returns those to try in turn.
func (c *Conn) namesFor(feed Feed) (names []string) {
	switch {
	case feed.Consumer != "":
		return []string{feed.Consumer, feed.Consumer}
	case !c.viewer:
		return []string{"tool_" + rand.Text()}
	}
	for _, slot := range mathrand.Perm(MaxViewers) {
		names = append(names, ViewerFeed(slot))
	}
	return names
}

// closeFeed is best effort: the consumer expires, or its next user replaces it.
func (c *Conn) closeFeed(ctx context.Context, feed Feed, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	_ = c.whileConnected(ctx, func(ctx context.Context) error { return c.js.DeleteConsumer(ctx, feed.Stream, feed.Consumer) })
}
