package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app/health"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// operator is the person on call, with Switchyard's tool and with the NATS CLI.
type operator struct {
	*world
	conn *stream.Conn
	js   jetstream.JetStream
}

func newOperator(w *world) *operator {
	conn, err := stream.Connect(login(access.Operator, w.newLink()), access.Operator, zap.NewNop(), health.NewBoard(zap.NewNop()))
	must(err)
	options := login(access.Operator, w.newLink())
	raw, err := nats.Connect(options.URL, nats.InProcessServer(options.InProcess), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1))
	must(err)
	js, err := jetstream.New(raw)
	must(err)
	return &operator{w, conn, js}
}

// review reads the lists, and returns what should not be there and what should. It releases a held delete if its object is gone.
func (o *operator) review() (wrong []string) {
	ctx := context.Background()
	msgs, err := o.conn.Current(ctx, stream.RecordStream, stream.AllGroups.WorkPrefix()+">")
	if err != nil {
		return []string{"unhealthy: " + err.Error()}
	}
	poisonIsListed := false
	for _, msg := range msgs {
		group := stream.GroupOf(msg.Subject)
		record, err := stream.DecodeRecord[protocol.Record](msg)
		must(err)
		object := record.Key
		if object.Resource == hosts {
			object.Resource = endpoints
		}
		switch {
		case !record.InForce():
			continue
		case object == poison && msg.Subject == protocol.Stuck.Subject("direct", poison):
			poisonIsListed = true
			continue
		case record.Held && !record.Released && !o.cluster.has(object):
			logf("the operator releases %s's delete of %s", group, record.Key)
			record.Released = true
			_ = protocol.Lists{Conn: o.conn, Group: group}.Put(ctx, protocol.Entry{Record: record, List: protocol.Held, Revision: stream.Revision(msg.Seq)}) // The next review tries again.
		}
		wrong = append(wrong, fmt.Sprintf("unhealthy: %s lists %+v", msg.Subject, record))
	}
	if !poisonIsListed {
		wrong = append(wrong, "failing key not listed")
	}
	backlogs, err := o.conn.Backlogs(ctx)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Values(backlogs)), func(events uint64) bool { return events > 0 }) {
		wrong = append(wrong, fmt.Sprintf("unhealthy: the backlogs are %v (%v)", backlogs, err))
	}
	return wrong
}

func (o *operator) lastEvent() uint64 {
	head, err := o.conn.Head(context.Background(), stream.ToolFeed(event.Stream, "k8s.>"))
	must(err)
	return head
}
