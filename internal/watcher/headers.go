package watcher

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/switchyard-k8s/switchyard/event"
)

const (
	// These keep an event's headers within the room that they have.
	maxWriteBytes = 300
	maxValueBytes = 650
	maxEarlier    = 8
	// trails is the number of objects whose last writes are remembered.
	trails = 50_000
)

// addWrite has an event's headers say what made it.
func (t *term) addWrite(header nats.Header, subject string, write event.Write) {
	if len(write.Header()) > maxWriteBytes {
		write.Via = nil
	}
	header[event.HeaderWrite] = []string{write.Header()}
	cached, _ := t.earlier.trails.Get(subject)
	switch trail, _ := cached.([]string); write.Action {
	case event.StatusUpdated:
		if len(trail) > 0 {
			header[event.HeaderEarlier] = trail
		}
	case event.Updated:
		trail = trail[max(len(trail)-maxEarlier+1, 0):]
		t.earlier.trails.Add(subject, lastThatFit(event.HeaderEarlier, append(slices.Clip(trail), write.EarlierHeader())))
	case event.Created:
		t.earlier.trails.Add(subject, []string{write.EarlierHeader()})
	default:
		t.earlier.trails.Remove(subject)
	}
}

// carryWrites has a message also stand for the writes of the one that it replaces, but for those of the status.
func carryWrites(from, to nats.Header) {
	if own := to[event.HeaderWrite]; len(own) > 0 {
		carried := slices.DeleteFunc(slices.Clone(from[event.HeaderWrite]), func(value string) bool { return strings.HasPrefix(value, string(event.StatusUpdated)) })
		to[event.HeaderWrite] = lastThatFit(event.HeaderWrite, append(carried, own...))
	}
}

func lastThatFit(name string, values []string) []string {
	room := maxValueBytes
	for i, value := range slices.Backward(values) {
		if room -= len(name) + len(": \r\n") + len(value); room < 0 {
			return values[i+1:]
		}
	}
	return values
}
