package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// StuckKey is an entry of a service's stuck list.
type StuckKey struct {
	Service stream.Group `json:"service"`
	protocol.Record
}

// Stuck returns the stuck keys of the named services, or of all.
func (f *Fleet) Stuck(ctx context.Context, names []string) ([]StuckKey, error) {
	groups, err := f.selected(names)
	if err != nil {
		return nil, err
	}
	keys, err := f.records(ctx, protocol.Stuck, groups)
	// The first release wrote errors on the list itself.
	if err != nil || !slices.ContainsFunc(keys, func(k StuckKey) bool { return k.Error == "" }) {
		return keys, err
	}
	texts := map[string]string{}
	msgs, err := f.conn.Current(ctx, stream.ErrorStream, stream.AllGroups.ErrorPrefix()+"*")
	if stream.IsMissing(err) {
		return keys, nil
	}
	for _, msg := range msgs {
		record, _ := stream.DecodeRecord[protocol.Record](msg) // The key is listed all the same.
		texts[msg.Subject] = record.Error
	}
	for i, k := range keys {
		keys[i].Error = cmp.Or(k.Error, texts[protocol.ErrorSubject(k.Service, k.Key)])
	}
	return keys, err
}

// records returns the groups' entries on a list, in order.
func (f *Fleet) records(ctx context.Context, list protocol.List, groups []stream.Group) ([]StuckKey, error) {
	keys := []StuckKey{}
	msgs, err := f.conn.Current(ctx, stream.RecordStream, list.Prefix(stream.AllGroups)+"*")
	for _, msg := range msgs {
		if group := stream.GroupOf(msg.Subject); slices.Contains(groups, group) {
			record, unreadable := stream.DecodeRecord[protocol.Record](msg)
			listed, unreadable := holds(record, unreadable)
			if err = cmp.Or(err, unreadable); listed {
				keys = append(keys, StuckKey{group, record})
			}
		}
	}
	slices.SortFunc(keys, func(a, b StuckKey) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	return keys, err
}

// record returns the key's entry on a list, or nil.
func (f *Fleet) record(ctx context.Context, list protocol.List, group stream.Group, key event.Key) (*protocol.Record, error) {
	record, err := stream.Get[protocol.Record](ctx, f.conn, list.Subject(group, key))
	if listed, err := holds(record.Value, err); !listed {
		return nil, err
	}
	if list == protocol.Stuck && record.Value.Error == "" {
		withError, err := stream.Get[protocol.Record](ctx, f.conn, protocol.ErrorSubject(group, key))
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
		record.Value.Error = withError.Value.Error
	}
	return &record.Value, nil
}
