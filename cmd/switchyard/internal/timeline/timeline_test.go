package timeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

func TestPagesHaveEachKeptChangeOnceAndInOrder(t *testing.T) {
	for seed := range uint64(30) {
		random, changes := rand.New(rand.NewPCG(seed, 0)), New(stream.Layout{})
		// written holds the changes that are not of a status, by object.
		written, loadedAt := map[event.Key][]string{}, random.IntN(400)
		for i := range 400 {
			if i == loadedAt {
				changes.finishLoad()
			}
			// Each object has its own delay, so the stream is not in the order of time.
			object := random.IntN(8)
			key, observed := event.Key{Resource: "nodes", Name: fmt.Sprint(object)}, time.Unix(1e9+int64(i/3-5*object), 0)
			write := event.Write{Action: event.StatusUpdated, ResourceVersion: fmt.Sprint(i)}
			if random.IntN(3) == 0 {
				write.Action, written[key] = event.Updated, append(written[key], write.ResourceVersion)
			}
			for range 1 + random.IntN(2) { // A publish may be repeated.
				changes.add(key, stream.Message{Seq: uint64(i + 1), Header: nats.Header{event.HeaderWrite: {write.Header()}, event.HeaderObserved: {observed.Format(time.RFC3339)}}})
			}
		}
		var all []Change
		for filter, more := (Filter{}), true; more; more = !filter.Until.IsZero() {
			var page []Change
			page, filter.Until = changes.Latest(filter, 1+random.IntN(10))
			all = append(all, page...)
		}
		if slices.Reverse(all); !slices.IsSortedFunc(all, func(a, b Change) int { return a.Observed.Compare(b.Observed) }) {
			t.Fatalf("seed %d: the changes are out of order", seed)
		}
		for key, want := range written {
			var got []string
			for _, change := range all {
				if change.Key == key {
					got = append(got, change.ResourceVersion)
				}
			}
			if want = want[max(len(want)-keptChanges, 0):]; !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s has %v, want %v", seed, key, got, want)
			}
		}
	}
}

func TestOnlyWhatIsLongGoneIsForgotten(t *testing.T) {
	changes := New(stream.Layout{})
	for name, header := range map[string]nats.Header{
		"gone":      {event.HeaderChange: {string(event.Delete)}},
		"just gone": {event.HeaderChange: {string(event.Delete)}, event.HeaderObserved: {time.Now().Format(time.RFC3339)}},
		"old":       {event.HeaderChange: {string(event.Upsert)}},
	} {
		changes.add(event.Key{Resource: "pods", Name: name}, stream.Message{Header: header})
	}
	changes.forget(time.Now().Add(-time.Hour))
	if left, _ := changes.Latest(Filter{}, 10); changes.Size() != 2 || len(left) != 2 || slices.ContainsFunc(left, func(c Change) bool { return c.Key.Name == "gone" }) {
		t.Errorf("%d objects are left, with %v", changes.Size(), left)
	}
}
