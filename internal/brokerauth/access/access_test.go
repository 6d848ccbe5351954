package access_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/brokertest"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
)

const (
	own   = stream.Group(brokertest.Service)
	other = stream.Group(brokertest.Other)
)

var (
	state     = event.Key{Resource: "nodes", Name: "a"}.Subject(16)
	protected = []string{state, "switchyard.epoch.x", "switchyard.watcher.catalog", other.LeasePrefix() + "table", other.WorkPrefix() + "wake.x", other.ErrorPrefix() + "x"}
)

func start(t *testing.T) *brokertest.Broker {
	broker := brokertest.Start(t, 1)
	streamtest.NewWatcher(t, broker.As("watcher"), stream.Settings{Partitions: 16, History: 10})
	return broker
}

// refusing returns a user's connection, and a check that its last operation is refused.
func refusing(t *testing.T, broker *brokertest.Broker, user string) (*nats.Conn, func(what string, err error)) {
	refusals := make(chan error, 1)
	conn := broker.Raw(user, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	return conn, func(what string, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		select {
		case err := <-refusals:
			if !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("%s: %v", what, err)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s was allowed", what)
		}
	}
}

func TestServiceIsRefusedWhatIsNotItsOwn(t *testing.T) {
	conn, expectRefusal := refusing(t, start(t), brokertest.Service)
	cursor := ".EVENTS." + other.Cursor(3)
	for _, subject := range append([]string{
		"$JS.API.CONSUMER.RESET" + cursor, "$JS.API.CONSUMER.DELETE" + cursor, "$JS.API.CONSUMER.PAUSE" + cursor,
		"$JS.API.CONSUMER.CREATE" + cursor, "$JS.API.CONSUMER.DURABLE.CREATE" + cursor, "$JS.API.CONSUMER.MSG.NEXT" + cursor,
		"$JS.ACK" + cursor + ".1.1.1.1.1", "$JS.ACK._.hash" + cursor + ".1.1.1.1.1", "$JS.API.CONSUMER.CREATE.EVENTS",
		"$JS.API.STREAM.CREATE.MINE", "$JS.API.STREAM.UPDATE.EVENTS", "$JS.API.STREAM.PURGE.EVENTS",
		"$JS.API.STREAM.DELETE.SWITCHYARD", "$JS.API.STREAM.MSG.DELETE.EVENTS",
		"$JS.API.STREAM.MSG.GET." + stream.ErrorStream, "$JS.API.CONSUMER.CREATE." + stream.ErrorStream + "." + own.Follower(0), "$JS.API.DIRECT.GET.EVENTS",
		stream.RelaySubject(brokertest.Other, "STREAM.MSG.GET.EVENTS"),
		other.ReportSubject(), stream.AuthorPrefix + state, other.AskPrefix() + "replica", own.AskPrefix() + "replica", stream.InboxPrefix(access.Operator) + ".x",
	}, protected...) {
		expectRefusal("publish to "+subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{">", "k8s.>", stream.InboxPrefix(brokertest.Other) + ".>", other.LeasePrefix() + ">", other.AskPrefix() + ">", stream.ResetPrefix + other.Cursor(3)} {
		_, err := conn.SubscribeSync(subject)
		expectRefusal("subscribe to "+subject, err)
	}
	expectRefusal("a reply to another's cursor", conn.PublishRequest("$JS.API.STREAM.INFO.EVENTS", "$JS.ACK"+cursor+".1.1.1.1.1", nil))
}

// written makes the broker answer, and deliver, to the protected subjects, and
// returns those on which something was stored.
func written(t *testing.T, user string) []string {
	broker := start(t)
	conn := broker.Raw(user)
	record := own.WorkPrefix() + "wake.x"
	if _, err := conn.Request(record, []byte("{}"), time.Minute); err != nil {
		t.Fatal(err)
	}
	for i, subject := range protected {
		pull := own.Follower(i)
		config := fmt.Sprintf(`{"stream_name":"SWITCHYARD","config":{"name":%q,"ack_policy":"none","filter_subject":%q}}`, pull, record)
		if reply, err := conn.Request("$JS.API.CONSUMER.CREATE.SWITCHYARD."+pull, []byte(config), time.Minute); err != nil || bytes.Contains(reply.Data, []byte(`"error"`)) {
			t.Fatalf("create a consumer: %v, %v", reply, err)
		}
		// Each request is repeated with a proper reply subject, and is answered in order.
		for request, body := range map[string]string{
			"$JS.API.STREAM.INFO.EVENTS": "", record: "{}", "$JS.API.CONSUMER.MSG.NEXT.SWITCHYARD." + pull: `{"batch":1,"no_wait":true}`,
		} {
			if err := conn.PublishRequest(request, subject, []byte(body)); err != nil {
				t.Fatal(err)
			}
			if _, err := conn.Request(request, []byte(body), time.Minute); err != nil {
				t.Fatal(err)
			}
		}
	}
	return overwritten(t, broker)
}

// overwritten returns the protected subjects whose last message is one of the broker's answers.
func overwritten(t *testing.T, broker *brokertest.Broker) (subjects []string) {
	js, err := jetstream.New(broker.Raw(access.Operator))
	if err != nil {
		t.Fatal(err)
	}
	// A write of our own is stored after all that reached its stream before.
	for _, barrier := range []string{"k8s.barrier", own.WorkPrefix() + "barrier", own.ErrorPrefix() + "barrier"} {
		if _, err := js.Publish(t.Context(), barrier, nil); err != nil {
			t.Fatal(err)
		}
	}
	for _, subject := range protected {
		name, err := js.StreamNameBySubject(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		stream, err := js.Stream(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		// The watcher's own records have a format, and the broker's answers do not.
		if msg, err := stream.GetLastMsgForSubject(t.Context(), subject); err == nil && msg.Header.Get(event.HeaderFormat) == "" {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

func TestServiceCannotWriteThroughAReplySubject(t *testing.T) {
	if got := written(t, access.Operator); len(got) == 0 {
		t.Error("the requests wrote nothing even from the streams' own account, so this test proves nothing")
	}
	if got := written(t, brokertest.Service); len(got) > 0 {
		t.Errorf("the service wrote to %q", got)
	}
}

func TestAnswerReachesOnlyTheAsker(t *testing.T) {
	broker := start(t)
	service, operator := broker.Raw(brokertest.Service), broker.Raw(access.Operator)
	everything, err := operator.SubscribeSync(">")
	if err != nil {
		t.Fatal(err)
	}
	// The answer names a protected subject to reply to, and a second one follows it, as does one to a made-up asker.
	_, err = service.Subscribe(own.AskPrefix()+"replica", func(question *nats.Msg) {
		_ = service.PublishRequest(question.Reply, state, []byte("answer"))
		_ = service.Publish(question.Reply, []byte("extra"))
		_ = service.Publish("_R_.x", []byte("extra"))
	})
	if err := errors.Join(err, service.Flush()); err != nil {
		t.Fatal(err)
	}
	// Answers keep their order, so the second round shows all that the first one caused.
	for range 2 {
		reply, err := operator.Request(own.AskPrefix()+"replica", nil, time.Minute)
		if err != nil || string(reply.Data) != "answer" {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	for answers := 0; answers < 2; {
		msg, err := everything.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		if msg.Subject == state || string(msg.Data) == "extra" {
			t.Fatalf("the service got %q onto %s", msg.Data, msg.Subject)
		}
		if string(msg.Data) == "answer" {
			answers++
		}
	}
}

func TestViewerIsRefusedEveryChange(t *testing.T) {
	cursor := ".EVENTS." + own.Cursor(3)
	conn, expectRefusal := refusing(t, start(t), stream.Viewer)
	for _, subject := range append([]string{
		"$JS.API.CONSUMER.RESET" + cursor, "$JS.API.CONSUMER.DELETE" + cursor, "$JS.API.CONSUMER.PAUSE" + cursor, "$JS.API.CONSUMER.MSG.NEXT" + cursor,
		"$JS.ACK" + cursor + ".1.1.1.1.1", "$JS.API.STREAM.CREATE.MINE", "$JS.API.STREAM.UPDATE.EVENTS", "$JS.API.STREAM.PURGE.EVENTS",
		"$JS.API.STREAM.DELETE.SWITCHYARD", "$JS.API.STREAM.MSG.DELETE.EVENTS", own.ReportSubject(), stream.AuthorPrefix + state,
	}, protected...) {
		expectRefusal("publish to "+subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{">", stream.InboxPrefix(access.Operator) + ".>", own.AskPrefix() + ">"} {
		_, err := conn.SubscribeSync(subject)
		expectRefusal("subscribe to "+subject, err)
	}
}

func TestViewerMakesOnlyItsOwnReaders(t *testing.T) {
	js, err := jetstream.New(start(t).Raw(stream.Viewer))
	if err != nil {
		t.Fatal(err)
	}
	reader := jetstream.ConsumerConfig{Name: stream.ViewerFeed(0), AckPolicy: jetstream.AckNonePolicy}
	if _, err := js.CreateConsumer(t.Context(), event.Stream, reader); err != nil {
		t.Fatal(err)
	}
	for name, edit := range map[string]func(*jetstream.ConsumerConfig){
		"a service's cursor": func(c *jetstream.ConsumerConfig) { c.Name = own.Cursor(3) },
		"one too many":       func(c *jetstream.ConsumerConfig) { c.Name = stream.ViewerFeed(stream.MaxViewers) },
		"a durable one":      func(c *jetstream.ConsumerConfig) { c.Durable = c.Name },
		"one that pushes":    func(c *jetstream.ConsumerConfig) { c.DeliverSubject = state },
	} {
		config := reader
		config.Name = stream.ViewerFeed(1)
		edit(&config)
		if _, err := js.CreateOrUpdateConsumer(t.Context(), event.Stream, config); err == nil {
			t.Errorf("it made %s", name)
		}
	}
}

func TestViewerCannotWriteThroughAReplySubject(t *testing.T) {
	broker := start(t)
	conn := broker.Raw(stream.Viewer)
	for _, subject := range protected {
		for _, request := range []string{"$JS.API.STREAM.INFO.EVENTS", "$JS.API.STREAM.MSG.GET.SWITCHYARD", "$JS.API.CONSUMER.LIST.EVENTS"} {
			if err := conn.PublishRequest(request, subject, nil); err != nil {
				t.Fatal(err)
			}
			if _, err := conn.Request(request, nil, time.Minute); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := overwritten(t, broker); len(got) > 0 {
		t.Errorf("the viewer wrote to %q", got)
	}
}
