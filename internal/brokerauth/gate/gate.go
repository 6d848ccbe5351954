// Package gate decides what a service may read.
//
// NATS permissions see only a request's subject, and JetStream takes what to
// read from the body. So a service's account sends such requests to the watchers,
// under the service's name, and these make them only if the body passes.
package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	streamInfo     = "STREAM.INFO."
	getMessage     = "STREAM.MSG.GET."
	createConsumer = "CONSUMER.CREATE."
)

// ofObjects are the streams whose subjects name objects.
var ofObjects = []string{event.Stream, stream.AuthorStream}

// CreateAPI is the part of the JetStream API that makes consumers.
const CreateAPI = createConsumer + ">"

// APIs returns the parts of the JetStream API that must pass the gate.
func APIs() (apis []string) {
	for _, name := range ofObjects {
		apis = append(apis, streamInfo+name, getMessage+name)
	}
	return append(apis, CreateAPI)
}

// Serve answers the services until stop is called.
func (g Grants) Serve(conn *stream.Conn) (stop func(), err error) { return conn.Relay(">", g.Check) }

// ServeLayout answers only what tells the services of the stream's layout.
func ServeLayout(conn *stream.Conn) (stop func(), err error) {
	return conn.Relay(streamInfo+event.Stream, Grants{}.Check)
}

type infoRequest struct {
	Filter string `json:"subjects_filter,omitempty"`
	Offset int    `json:"offset,omitempty"`
}

type getRequest struct {
	LastFor string `json:"last_by_subj"`
}

type createRequest struct {
	Stream string                   `json:"stream_name"`
	Config jetstream.ConsumerConfig `json:"config"`
	Action string                   `json:"action,omitempty"`
}

// Check returns the body with which to make a service's request, or why it is refused.
func (g Grants) Check(service, api string, body []byte) ([]byte, error) {
	is := func(verb string) bool { return slices.Contains(ofObjects, strings.TrimPrefix(api, verb)) }
	switch {
	case is(streamInfo) && len(body) == 0:
		return nil, nil
	case is(streamInfo):
		return pass(body, func(request infoRequest) error {
			if request.Filter == "" {
				return nil
			}
			return g.checkEvents(service, request.Filter)
		})
	case is(getMessage):
		return pass(body, func(request getRequest) error {
			if request.LastFor == "" {
				return errors.New("a service may get a message only by its subject")
			}
			return g.checkEvents(service, request.LastFor)
		})
	case strings.HasPrefix(api, createConsumer):
		from, _, _ := strings.Cut(strings.TrimPrefix(api, createConsumer), ".")
		return pass(body, func(request createRequest) error { return g.checkConsumer(service, from, request.Config) })
	}
	return nil, fmt.Errorf("%s is not for services", api)
}

// pass encodes the request again, so that the broker acts on nothing that was not checked.
func pass[T any](body []byte, check func(T) error) ([]byte, error) {
	var request T
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	if err := check(request); err != nil {
		return nil, err
	}
	return json.Marshal(request)
}

func (g Grants) checkConsumer(service, from string, config jetstream.ConsumerConfig) error {
	if config.DeliverSubject != "" {
		return errors.New("a service may not make a push consumer, which could write to any subject")
	}
	if service == stream.Viewer {
		return checkViewer(from, config)
	}
	// With no filter at all, the empty one stands for everything.
	filters := config.FilterSubjects
	if config.FilterSubject != "" || len(filters) == 0 {
		filters = append(filters, config.FilterSubject)
	}
	for _, filter := range filters {
		if !slices.Contains(ofObjects, from) {
			if !isOwnWork(service, filter) {
				return fmt.Errorf("%s may follow only its own records on %s", service, from)
			}
		} else if err := g.checkEvents(service, filter); err != nil {
			return err
		}
	}
	return nil
}

// checkViewer allows only what holds nothing back, and goes away by itself.
func checkViewer(from string, config jetstream.ConsumerConfig) error {
	isTemporary := config.Durable == "" && config.InactiveThreshold <= time.Minute && config.AckPolicy == jetstream.AckNonePolicy
	isOwn := false
	for slot := range stream.MaxViewers {
		isOwn = isOwn || config.Name == stream.ViewerFeed(slot)
	}
	if !slices.Contains(ofObjects, from) || !isTemporary || !isOwn {
		return errors.New("the viewer may make only temporary readers, under its own names")
	}
	return nil
}

func isOwnWork(service, filter string) bool {
	for _, dryRun := range []bool{false, true} {
		if group, err := stream.ServiceGroup(service, dryRun); err == nil && strings.HasPrefix(filter, group.WorkPrefix()) {
			return true
		}
	}
	return false
}
