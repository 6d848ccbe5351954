package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	soakRound = 30 * time.Second
	// soakGrowth is the share by which a sawtooth, such as a heap or the stream, may seem to grow.
	soakGrowth = 0.1
)

// gauges are summed over the replicas of each service.
var gauges = []struct {
	name, metric string
	unit         float64
	tolerance
}{
	{"resident MiB", "process_resident_memory_bytes", 1 << 20, tolerance{soakGrowth, 2}},
	{"heap goal MiB", "go_memstats_next_gc_bytes", 1 << 20, tolerance{soakGrowth, 1}},
	{"goroutines", "go_goroutines", 1, tolerance{0, 4}},
	{"open files", "process_open_fds", 1, tolerance{0, 4}},
}

type tolerance struct{ share, amount float64 }

// grows takes the medians of a run's thirds. One third alone may be low by
// chance, so the last is held against the first only if the rise is steady.
func (t tolerance) grows(first, middle, last float64) bool {
	base := max(first, middle)
	if first < middle && middle < last {
		base = first
	}
	return last > base*(1+t.share)+t.amount
}

func TestSteadyLeakCountsAsGrowth(t *testing.T) {
	if lax := (tolerance{soakGrowth, 1}); !lax.grows(100, 107, 114) || !lax.grows(100, 90, 115) || lax.grows(90, 104, 103) {
		t.Error("a leak or a jump passes, or a warm-up does not")
	}
}

type series struct {
	values []float64
	tolerance
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("run make soak")
	}
	s := fullSetup()
	// The retention is short so that the stream reaches its steady size in the first third.
	s.brokers, s.watcherArgs = 1, []string{"--tombstone-retention=1m"}
	c := newCampaign(t, s, chosenSeed())
	c.workload.freshNames = true
	c.failOn(c.begin())
	measures := map[string]series{}
	for end := time.Now().Add(*soak); time.Now().Before(end); {
		round, cancel := context.WithTimeout(t.Context(), soakRound)
		Must(t, c.workload.run(round))
		cancel()
		c.failOn(c.converge())
		c.sample(measures)
	}
	for _, name := range slices.Sorted(maps.Keys(measures)) {
		values := measures[name].values
		third := len(values) / 3
		if third == 0 {
			t.Fatal("the soak is too short to show a trend")
		}
		first, middle, last := median(values[:third]), median(values[third:2*third]), median(values[2*third:])
		t.Logf("%-32s %8.1f %8.1f %8.1f", name, first, middle, last)
		if measures[name].grows(first, middle, last) {
			t.Errorf("%s grows: %.1f", name, values)
		}
	}
	c.failOn(c.judge())
}

func (c *campaign) sample(measures map[string]series) {
	note := func(name string, value float64, t tolerance) {
		measures[name] = series{append(measures[name].values, value), t}
	}
	for _, service := range c.services {
		for _, gauge := range gauges {
			value, err := c.total(service, gauge.metric)
			Must(c.t, err)
			note(service+" "+gauge.name, value/gauge.unit, gauge.tolerance)
		}
	}
	var broker struct{ Mem float64 }
	body, err := probe.Get(c.t.Context(), c.Broker.MonitorURL(0)+"/varz")
	Must(c.t, errors.Join(err, json.Unmarshal(body, &broker)))
	note("broker resident MiB", broker.Mem/(1<<20), tolerance{soakGrowth, 8})
	for _, name := range []string{"EVENTS", "SWITCHYARD"} {
		Must(c.t, c.await(func(ctx context.Context) error {
			stream, err := c.js.Stream(ctx, name)
			if err == nil {
				state := stream.CachedInfo().State
				note(name+" KiB", float64(state.Bytes)/1024, tolerance{soakGrowth, 16})
				note(name+" subjects", float64(state.NumSubjects), tolerance{soakGrowth, 10})
				note(name+" consumers", float64(state.Consumers), tolerance{0, 4})
				c.logf("%s: %d KiB after %d changes", strings.ToLower(name), state.Bytes/1024, len(c.workload.ops))
			}
			return err
		}))
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
