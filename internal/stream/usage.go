package stream

import (
	"context"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
)

// Size is the size of one copy of a stream.
type Size struct{ Bytes, Messages uint64 }

// Storage is what the account keeps on the broker's disks.
type Storage struct {
	Streams map[string]Size
	Copies  int
	// Used counts every copy, on all servers, as the broker does against Limit.
	Used uint64
	// Limit is negative if the account has none. The servers' own limits, and
	// their free space, are told only to the system account.
	Limit int64
}

// Storage reads the sizes of the streams and the account's use of its limit.
func (c *Conn) Storage(ctx context.Context) (Storage, error) {
	storage := Storage{Streams: map[string]Size{}, Copies: 1}
	for _, name := range []string{event.Stream, RecordStream, ErrorStream, AuthorStream} {
		info, err := c.streamInfo(ctx, name)
		if name == AuthorStream && IsMissing(err) {
			continue
		}
		if err != nil {
			return Storage{}, err
		}
		storage.Streams[name] = Size{Bytes: info.State.Bytes, Messages: info.State.Msgs}
		storage.Copies = max(storage.Copies, info.Config.Replicas)
	}
	err := c.request(ctx, func(ctx context.Context) error {
		account, err := c.js.AccountInfo(ctx)
		if err == nil {
			storage.Used, storage.Limit = diskUse(account, storage.Copies)
		}
		return err
	})
	if err != nil {
		return Storage{}, fmt.Errorf("read the account's storage: %w", err)
	}
	return storage, nil
}

// diskUse follows the broker's arithmetic: a plain limit covers all copies
// together, and that of a tier, which only a JWT account has, covers one.
func diskUse(account *jetstream.AccountInfo, copies int) (used uint64, limit int64) {
	if tier, tiered := account.Tiers[fmt.Sprint("R", copies)]; tiered {
		return tier.Store, tier.Limits.MaxStore * int64(copies)
	}
	return account.Store, account.Limits.MaxStore
}

// cursorName undoes Group.Cursor. The underscore keeps out dry runs and temporary readers.
var cursorName = regexp.MustCompile(`^([a-z0-9-]+)-[0-9]+$`)

// Backlogs counts the events that each service has yet to finish. It has an
// entry for every service with cursors, whether or not any replica runs.
func (c *Conn) Backlogs(ctx context.Context) (map[Group]uint64, error) {
	backlogs := map[Group]uint64{}
	err := c.onEvents(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		consumers := stream.ListConsumers(ctx)
		for info := range consumers.Info() {
			if name := cursorName.FindStringSubmatch(info.Config.Durable); name != nil {
				backlogs[Group(name[1])] += info.NumPending + uint64(info.NumAckPending)
			}
		}
		return consumers.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("list consumers: %w", err)
	}
	return backlogs, nil
}
