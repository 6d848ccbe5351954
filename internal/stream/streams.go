package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// Keys of a stream's metadata.
const (
	metaFormat      = "switchyard.format"
	metaIncarnation = "switchyard.incarnation"
	metaPartitions  = "switchyard.partitions"
	metaCluster     = "switchyard.cluster"
)

// maxConsumers lifts the server's default of 1,000, which -1 would not.
const maxConsumers = 10_000

// ErrNoStream reports a broker that no watcher has set up yet.
var ErrNoStream = errors.New("stream " + event.Stream + " does not exist: waiting for the watcher to create it")

// ErrUnanswered reports that nobody answered for the event stream. For a service with a login of its own, watchers do.
var ErrUnanswered = errors.New("no answer for stream " + event.Stream + ": waiting for the watcher, or for the broker to elect a leader")

// Layout describes the event stream at one moment.
type Layout struct {
	// Incarnation changes when the stream's contents are lost. Sequences and
	// everything derived from them count only within one incarnation.
	Incarnation string
	ClusterID   string
	Partitions  int
	History     int
	Replicas    int
	LastSeq     uint64
	Subjects    uint64
	// Now is the broker's clock.
	Now time.Time
}

// Settings are the operator's choices for the streams.
type Settings struct {
	Partitions int
	History    int
	// Replicas is the number of copies. Zero keeps what a stream has, and for a
	// new one means 3 on a clustered broker and otherwise 1.
	Replicas int
	InMemory bool
}

// Layout reads the event stream's layout.
func (c *Conn) Layout(ctx context.Context) (Layout, error) {
	info, err := c.streamInfo(ctx, event.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return Layout{}, ErrNoStream
	}
	if ctx.Err() == nil && (errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded)) {
		return Layout{}, ErrUnanswered
	}
	if err != nil {
		return Layout{}, err
	}
	// During an election any server answers, and one that lags would seem to have lost messages.
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return Layout{}, fmt.Errorf("%w, which it cannot while most of its servers are down or their storage is full", ErrUnanswered)
	}
	meta := info.Config.Metadata
	if count := meta[metaMovingTo]; count != "" {
		return Layout{}, repartitioning(count)
	}
	partitions, err := strconv.Atoi(meta[metaPartitions])
	if err != nil || partitions < 1 || partitions > MaxPartitions {
		return Layout{}, fmt.Errorf("stream %s has the invalid partition count %q", event.Stream, meta[metaPartitions])
	}
	return Layout{
		Incarnation: meta[metaIncarnation],
		ClusterID:   meta[metaCluster],
		Partitions:  partitions,
		History:     int(info.Config.MaxMsgsPerSubject),
		Replicas:    info.Config.Replicas,
		LastSeq:     info.State.LastSeq,
		Subjects:    info.State.NumSubjects,
		Now:         info.TimeStamp,
	}, nil
}

// Now reads the broker's clock, without a watcher.
func (c *Conn) Now(ctx context.Context) (time.Time, error) {
	info, err := c.streamInfo(ctx, RecordStream)
	if err != nil {
		return time.Time{}, err
	}
	return info.TimeStamp, nil
}

// EnsureRecordStream creates or updates the record stream, and that of the errors.
func (c *Conn) EnsureRecordStream(ctx context.Context, settings Settings) error {
	err := c.ensureStream(ctx, settings, jetstream.StreamConfig{
		Name:              ErrorStream,
		Description:       "Switchyard: the errors of stuck keys",
		Subjects:          []string{errorPrefix + ">"},
		MaxMsgsPerSubject: 1,
		AllowMsgTTL:       true,
		Metadata:          map[string]string{metaFormat: event.Format},
	})
	if err != nil {
		return err
	}
	return c.ensureStream(ctx, settings, jetstream.StreamConfig{
		Name:              RecordStream,
		Description:       "Switchyard: leases, stuck keys, wake-ups and watcher status",
		Subjects:          []string{"switchyard.lease.>", "switchyard.work.>", "switchyard.watcher.>"},
		MaxMsgsPerSubject: 1,
		AllowMsgTTL:       true,
		Metadata:          map[string]string{metaFormat: event.Format},
	})
}

// EnsureEventStream creates or updates the event stream. An existing one keeps
// its partition count and cluster.
func (c *Conn) EnsureEventStream(ctx context.Context, settings Settings, clusterID string) error {
	return c.ensureStream(ctx, settings, jetstream.StreamConfig{
		Name:               event.Stream,
		Description:        "Switchyard: the last message of a subject is that object's state",
		Subjects:           []string{"k8s.>", EpochPrefix + "*"},
		MaxMsgsPerSubject:  int64(settings.History),
		AllowAtomicPublish: true,
		Metadata: map[string]string{
			metaFormat:      event.Format,
			metaIncarnation: rand.Text(),
			metaPartitions:  strconv.Itoa(settings.Partitions),
			metaCluster:     clusterID,
		},
	})
}

// DeleteEventStream deletes the event stream and every cursor on it.
func (c *Conn) DeleteEventStream(ctx context.Context) error {
	return c.request(ctx, func(ctx context.Context) error { return c.js.DeleteStream(ctx, event.Stream) })
}

// Reincarnate makes every service discard what it has read from the event stream.
func (c *Conn) Reincarnate(ctx context.Context) error {
	info, err := c.streamInfo(ctx, event.Stream)
	if err != nil {
		return err
	}
	config := info.Config
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[metaIncarnation] = rand.Text()
	return c.updateStream(ctx, config)
}

func (c *Conn) ensureStream(ctx context.Context, settings Settings, want jetstream.StreamConfig) error {
	info, err := c.streamInfo(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.createStream(ctx, settings, want)
	}
	if err != nil {
		return err
	}
	config := info.Config
	if settings.Replicas != 0 {
		config.Replicas = settings.Replicas
	}
	if config.Replicas == info.Config.Replicas && config.MaxMsgsPerSubject == want.MaxMsgsPerSubject && !config.AllowDirect {
		return nil
	}
	config.MaxMsgsPerSubject, config.AllowDirect = want.MaxMsgsPerSubject, false
	return c.updateStream(ctx, config)
}

func (c *Conn) createStream(ctx context.Context, settings Settings, config jetstream.StreamConfig) error {
	config.MaxConsumers = maxConsumers
	config.Replicas = settings.Replicas
	if config.Replicas == 0 && c.nc.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	if settings.InMemory {
		config.Storage = jetstream.MemoryStorage
	}
	err := c.request(ctx, func(ctx context.Context) error {
		_, err := c.js.CreateStream(ctx, config)
		return err
	})
	if err != nil {
		return fmt.Errorf("create stream %s with %d replicas: %w", config.Name, max(config.Replicas, 1), err)
	}
	return nil
}

func (c *Conn) updateStream(ctx context.Context, config jetstream.StreamConfig) error {
	err := c.request(ctx, func(ctx context.Context) error {
		_, err := c.js.UpdateStream(ctx, config)
		return err
	})
	if err != nil {
		return fmt.Errorf("update stream %s: %w", config.Name, err)
	}
	return nil
}

// streamInfo refuses a stream that is someone else's, or a newer release's.
func (c *Conn) streamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := hedged(ctx, c, func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, name) })
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", name, err)
	}
	info := stream.CachedInfo()
	switch format := info.Config.Metadata[metaFormat]; format {
	case event.Format:
		return info, nil
	case "":
		return nil, fmt.Errorf("stream %s was not made by Switchyard: give Switchyard a NATS account of its own", name)
	default:
		return nil, fmt.Errorf("stream %s has format %s, and this release reads %s", name, format, event.Format)
	}
}
