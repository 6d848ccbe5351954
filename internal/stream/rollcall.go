package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// rollCallGrace is the least wait for answers, since nothing lists the processes that hold no lease.
const rollCallGrace = 100 * time.Millisecond

// AnswerRollCalls sends the process's report whenever anyone asks.
func AnswerRollCalls[R any](c *Conn, group Group, report func() R) (stop func(), err error) {
	sub, err := c.nc.Subscribe(RollCall, func(*nats.Msg) {
		if data, err := json.Marshal(report()); err == nil {
			_ = c.nc.PublishMsg(formatted(group.ReportSubject(), data)) // The caller asks again.
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listen for roll calls: %w", err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// CallRoll passes reports to heard until complete says that all expected ones have come, or the limit has passed.
func CallRoll[R any](ctx context.Context, c *Conn, limit time.Duration, heard func(Group, R), complete func() bool) error {
	return c.whileConnected(ctx, func(ctx context.Context) error {
		sub, err := c.nc.SubscribeSync(ReportPrefix + ">")
		if err != nil {
			return err
		}
		defer func() { _ = sub.Unsubscribe() }()
		for began, repeat := time.Now(), (time.Time{}); time.Since(began) < limit; {
			if time.Now().After(repeat) {
				if err := c.nc.Publish(RollCall, nil); err != nil {
					return err
				}
				repeat = time.Now().Add(hedgeInterval)
			}
			until := repeat
			if complete() {
				until = began.Add(rollCallGrace)
			}
			waiting, cancel := context.WithDeadline(ctx, until)
			msg, err := sub.NextMsgWithContext(waiting)
			switch cancel(); {
			case err == nil:
				if report, err := DecodeRecord[R](Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}); err == nil {
					heard(GroupOf(msg.Subject), report)
				}
			case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
				return err
			case complete():
				return nil
			}
		}
		return nil
	})
}
