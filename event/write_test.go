package event_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
)

func TestWritesOfAnEventThatNamesNoneAreUnknown(t *testing.T) {
	for change, want := range map[event.Change][]event.Write{
		event.Upsert:     {{Action: event.Updated, UID: "u", ResourceVersion: "7"}},
		event.Delete:     {{Action: event.Deleted, UID: "u", ResourceVersion: "7"}},
		event.OutOfScope: nil,
	} {
		got := event.Writes(map[string][]string{event.HeaderChange: {string(change)}, event.HeaderUID: {"u"}, event.HeaderResourceVersion: {"7"}})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", change, got)
		}
	}
}

func TestWritesBeforeACreationLackItsUID(t *testing.T) {
	writes := event.Writes(map[string][]string{event.HeaderUID: {"new"}, event.HeaderWrite: {"deleted 5", "created 6 helm", "updated 7 kubectl"}})
	if got := []string{writes[0].UID, writes[1].UID, writes[2].UID}; !reflect.DeepEqual(got, []string{"", "new", "new"}) {
		t.Errorf("the UIDs are %q", got)
	}
}

func TestAuthorClaimsNoMoreThanIsKnown(t *testing.T) {
	for want, author := range map[string]event.Author{
		"unknown":                   {},
		"via helm, kubectl":         {Via: []string{"helm", "kubectl"}},
		"by alice as root via helm": {User: "alice", As: "root", Via: []string{"helm"}},
		"probably by alice":         {User: "alice", Probable: true},
	} {
		if got := author.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Any program's name comes back from a header of one line, and any header can be read.
func FuzzWrite(f *testing.F) {
	for _, program := range []string{"kubectl-edit", "a b\r\nInjected: 1", "-", "%zz", "\u00a0\u2028\xff"} {
		f.Add("812", program)
	}
	f.Fuzz(func(t *testing.T, version, program string) {
		event.Writes(map[string][]string{event.HeaderWrite: {program}})
		event.EarlierWrites(map[string][]string{event.HeaderEarlier: {version + " " + program}})
		if program == "" || version == "-" {
			return
		}
		write := event.Write{Action: event.Updated, ResourceVersion: version, Merged: len(program)%2 == 0, Observed: time.UnixMilli(1e12).UTC(), Author: event.Author{Via: []string{program, "other"}}}
		header := map[string][]string{event.HeaderWrite: {write.Header()}, event.HeaderEarlier: {write.EarlierHeader()}, event.HeaderObserved: {write.Observed.Format(time.RFC3339)}}
		if strings.ContainsAny(write.EarlierHeader(), "\r\n") {
			t.Fatalf("the header is %q", write.EarlierHeader())
		}
		for _, got := range [][]event.Write{event.Writes(header), event.EarlierWrites(header)} {
			if !reflect.DeepEqual(got, []event.Write{write}) {
				t.Fatalf("%+v came back as %+v", write, got)
			}
		}
	})
}
