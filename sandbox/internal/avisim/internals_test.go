package avisim

import (
	"net/netip"
	"testing"
	"time"
)

func TestLimiterSpacesRequestsAndRecovers(t *testing.T) {
	l, now := newLimiter(1, 2), time.Now()
	for want := range 3 {
		if delay, ok := l.reserve(now); !ok || delay != time.Duration(want)*time.Second {
			t.Fatalf("request %d: delay = %v, admitted = %t", want, delay, ok)
		}
	}
	if _, ok := l.reserve(now); ok {
		t.Error("a third request was left to wait")
	}
	if delay, ok := l.reserve(now.Add(time.Minute)); !ok || delay != 0 {
		t.Errorf("after a pause: delay = %v, admitted = %t", delay, ok)
	}
}

func TestJournalKeepsTheLatestRequests(t *testing.T) {
	var c Controller
	for i := range keptRequests + 5 {
		c.journal.record(Request{Status: i})
	}
	got := c.Requests()
	if len(got) != keptRequests || got[0].Status != 5 || got[len(got)-1].Status != keptRequests+4 {
		t.Errorf("kept %d requests, from %d to %d", len(got), got[0].Status, got[len(got)-1].Status)
	}
}

func TestSearchForAnAddressWrapsAndEnds(t *testing.T) {
	p, subnet := newIPAM(), netip.MustParsePrefix("10.0.0.0/30")
	promised := map[netip.Addr]bool{}
	for _, want := range []string{"10.0.0.1", "10.0.0.2", "10.0.0.1"} {
		got, _ := p.nextFree(subnet, nil)
		if promised[got] = true; got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, ok := p.nextFree(subnet, promised); ok {
		t.Errorf("a full subnet gave %s", got)
	}
}
