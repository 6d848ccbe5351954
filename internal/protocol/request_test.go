package protocol_test

import (
	"slices"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

func TestAttributeNeverGuesses(t *testing.T) {
	seen := time.Unix(1e9, 0)
	request := func(user string, action event.Action, uid, version string, before time.Duration) protocol.Request {
		return protocol.Request{User: user, Action: action, UID: uid, ResourceVersion: version, Received: seen.Add(-before), Completed: seen.Add(-before + time.Millisecond)}
	}
	const moment = 10 * time.Millisecond
	for name, test := range map[string]struct {
		action   event.Action
		requests []protocol.Request
		want     string
	}{
		"its version":                 {event.Updated, []protocol.Request{request("alice", event.Updated, "u", "7", moment), request("bob", event.Updated, "u", "6", moment)}, "by alice"},
		"only another version":        {event.Updated, []protocol.Request{request("bob", event.Updated, "u", "6", moment)}, "unknown"},
		"a later one changed nothing": {event.Updated, []protocol.Request{request("alice", event.Updated, "u", "7", moment), request("bob", event.Updated, "u", "7", 0)}, "by alice"},
		"only that one is known":      {event.Updated, []protocol.Request{request("bob", event.Updated, "u", "7", -time.Minute)}, "unknown"},
		"a delete that only marks":    {event.Updated, []protocol.Request{request("alice", event.Deleted, "u", "7", moment)}, "by alice"},
		"a kubelet ends a deletion":   {event.Deleted, []protocol.Request{request("alice", event.Deleted, "u", "6", time.Minute), request("kubelet", event.Deleted, "u", "", moment)}, "by alice"},
		"a kubelet ends an eviction":  {event.Deleted, []protocol.Request{request("alice", event.Deleted, "", "", time.Minute), request("kubelet", event.Deleted, "u", "", moment)}, "probably by alice"},
		"an earlier life's eviction":  {event.Deleted, []protocol.Request{request("alice", event.Deleted, "", "", time.Minute), request("set", event.Created, "u", "5", time.Second)}, "unknown"},
		"a finalizer is removed":      {event.Deleted, []protocol.Request{request("operator", event.Updated, "u", "7", moment)}, "unknown"},
		"an earlier life":             {event.Deleted, []protocol.Request{request("alice", event.Deleted, "old", "", moment)}, "unknown"},
		"by name and time":            {event.Updated, []protocol.Request{request("alice", event.Updated, "", "", moment)}, "probably by alice"},
		"by name, long ago":           {event.Updated, []protocol.Request{request("alice", event.Updated, "", "", time.Minute)}, "unknown"},
		"two users by name and time":  {event.Updated, []protocol.Request{request("alice", event.Updated, "", "", moment), request("bob", event.Updated, "", "", 0)}, "unknown"},
		"what was only found":         {event.Found, []protocol.Request{request("alice", event.Updated, "u", "7", moment)}, "unknown"},
	} {
		for range 2 { // Batches come in any order.
			write := event.Write{Action: test.action, UID: "u", ResourceVersion: "7", Observed: seen}
			if protocol.Attribute(&write, test.requests); write.String() != test.want {
				t.Errorf("%s: got %q, want %q", name, write, test.want)
			}
			slices.Reverse(test.requests)
		}
	}
}

func TestMergedWriteHasNoUser(t *testing.T) {
	write := event.Write{Action: event.Updated, ResourceVersion: "7", Merged: true, Observed: time.Now()}
	protocol.Attribute(&write, []protocol.Request{{User: "the last of several", Action: event.StatusUpdated, UID: "u", ResourceVersion: "7"}})
	if write.Known() {
		t.Errorf("it is %s", write)
	}
}
