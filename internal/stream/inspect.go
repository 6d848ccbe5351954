package stream

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// ToolFeed returns a feed for a tool, which has no slot to name it by.
func ToolFeed(stream string, filters ...string) Feed { return Feed{Stream: stream, Filters: filters} }

// CursorState is how far a group is in one partition.
type CursorState struct {
	Group     Group
	Partition int
	// Watched are the resources that the cursor delivers, and Viewed those that the group reads through views.
	Watched, Viewed []event.Resource
	// All up to Watermark is done or listed as stuck, and Backlog counts the events beyond it.
	Watermark uint64
	Backlog   int

	config jetstream.ConsumerConfig
}

// Cursors reads the cursors of every group.
func (c *Conn) Cursors(ctx context.Context) (cursors []CursorState, err error) {
	err = c.onEvents(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		consumers := stream.ListConsumers(ctx)
		for info := range consumers.Info() {
			if cursor, ours := cursorState(info); ours {
				cursors = append(cursors, cursor)
			}
		}
		return consumers.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("list consumers: %w", err)
	}
	return cursors, nil
}

func cursorState(info *jetstream.ConsumerInfo) (cursor CursorState, ours bool) {
	dash := strings.LastIndexByte(info.Config.Durable, '-')
	partition, err := strconv.Atoi(info.Config.Durable[dash+1:])
	if dash < 1 || err != nil {
		return cursor, false
	}
	cursor = CursorState{
		Group: Group(info.Config.Durable[:dash]), Partition: partition, config: info.Config,
		Watermark: info.AckFloor.Stream, Backlog: info.NumAckPending + int(info.NumPending),
	}
	for _, filter := range info.Config.FilterSubjects {
		key, err := event.ParseSubject(filter)
		if filter == event.AllResources.Filter(partition) {
			key.Resource = event.AllResources
		}
		if err != nil || filter != key.Resource.Filter(partition) {
			return cursor, false
		}
		cursor.Watched = append(cursor.Watched, key.Resource)
	}
	for _, resource := range strings.Fields(info.Config.Metadata[metaViews]) {
		cursor.Viewed = append(cursor.Viewed, event.Resource(resource))
	}
	return cursor, len(cursor.Watched) > 0
}

// Replay has the cursor's group work again from seq on. It never moves it forward,
// which would skip unfinished work.
func (c *Conn) Replay(ctx context.Context, cursor CursorState, seq uint64) error {
	return c.MoveCursor(ctx, cursor.Group.Cursor(cursor.Partition), min(seq, cursor.Watermark+1))
}

// SequenceAt returns the first sequence of the event stream that was stored at or after a time, or 0.
func (c *Conn) SequenceAt(ctx context.Context, at time.Time) (uint64, error) {
	var reply struct {
		Message struct {
			Seq uint64 `json:"seq"`
		} `json:"message"`
	}
	// The broker counts nanoseconds in 64 bits, which reach from 1678 to 2262.
	at = time.Unix(0, int64(max(at.Sub(time.Unix(0, 0)), 1)))
	request := &nats.Msg{Subject: apiPrefix + "STREAM.MSG.GET." + event.Stream, Data: fmt.Appendf(nil, `{"start_time":%q}`, at.UTC().Format(time.RFC3339Nano))}
	if err := call(ctx, c, request, &reply); err != nil && !hasErrorCode(err, jetstream.JSErrCodeMessageNotFound) {
		return 0, fmt.Errorf("find the first event since %s: %w", at.Format(time.RFC3339), err)
	}
	return reply.Message.Seq, nil
}
