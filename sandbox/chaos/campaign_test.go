package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	meanGap    = 1200 * time.Millisecond
	changePace = 200 * time.Millisecond
	// A fault outlasts the 2.4 s after which peers take over.
	shortestFault = 3 * time.Second
	longestFault  = 6 * time.Second
)

// campaign is a rig, a workload and the record of both.
type campaign struct {
	*rig
	seed uint64
	// dice decide the faults, and nothing that depends on timing draws from them.
	dice *rand.Rand

	// injected counts the faults that took effect, and idle the others.
	injected map[string]int
	idle     int
	// enough, if it is set, ends the campaign with the round in which so many have taken effect.
	enough int
	// recoveries are the times from the end of each round to convergence.
	recoveries []time.Duration
	excused    []check.Finding
	converged  bool
	// checkpoints are the times at which every target was right.
	checkpoints []time.Time
	// wipedDeletes holds each name's last delete whose tombstone a wipe or the like may have
	// taken. The witness has no sweep, so it need not hear of those.
	wipedDeletes check.Versions
}

func newCampaign(t *testing.T, s setup, seed uint64) *campaign {
	t.Logf("seed %d", seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("FAILED with seed %d: pass SEED=%[1]d to make, or -seed %[1]d to go test", seed)
		}
	})
	r := newRig(t, s)
	r.workload = newWorkload(r, seed)
	return &campaign{rig: r, seed: seed, dice: rand.New(rand.NewPCG(seed, 1)), injected: map[string]int{}, wipedDeletes: check.Versions{}}
}

// deal draws faults from shuffled decks, so that every kind comes up.
func (c *campaign) deal(count int) (hand []fault) {
	for len(hand) < count {
		var deck []kind
		for _, k := range kinds {
			deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
		}
		hand = append(hand, c.shuffle(deck)...)
	}
	return hand[:count]
}

func (c *campaign) shuffle(deck []kind) (hand []fault) {
	for _, i := range c.dice.Perm(len(deck)) {
		hand = append(hand, fault{
			kind: deck[i], service: c.services[c.dice.IntN(len(c.services))], pick: c.dice.IntN(6),
			gap:     time.Duration(c.dice.Int64N(int64(2 * meanGap))),
			lasting: shortestFault + time.Duration(c.dice.Int64N(int64(longestFault-shortestFault))),
		})
	}
	return hand
}

func (c *campaign) mustPass(hand []fault, perRound int) {
	defer c.report()
	c.failOn(c.begin())
	told := map[check.Finding]bool{}
	for round := range slices.Chunk(hand, perRound) {
		findings := c.round(round)
		// A blot on the history is found again in every round, and spoils no later one.
		for _, finding := range findings {
			if !told[finding] {
				c.t.Error(finding)
			}
			told[finding] = true
		}
		if !c.converged || (c.enough > 0 && c.tookEffect() >= c.enough) {
			return
		}
	}
}

func (c *campaign) failOn(findings []check.Finding) {
	c.t.Helper()
	for _, finding := range findings {
		c.t.Error(finding)
	}
	if len(findings) > 0 {
		c.t.FailNow()
	}
}

// begin fills the cluster, and lets the first fault meet a system that works.
func (c *campaign) begin() []check.Finding {
	Must(c.t, c.workload.populate())
	return c.converge()
}

// round injects faults while the workload runs, lets them heal, and judges the result.
func (c *campaign) round(hand []fault) []check.Finding {
	if slices.ContainsFunc(hand, func(f fault) bool { return f.name == oldEtcd }) {
		Must(c.t, c.workload.takeSnapshot())
	}
	var running sync.WaitGroup
	var start time.Duration
	results := make([]error, len(hand))
	for i, f := range hand {
		start += f.gap
		delay := start
		running.Go(func() {
			time.Sleep(delay)
			results[i] = f.inject(c.rig, f)
		})
	}
	faulty, healed := context.WithCancel(c.t.Context())
	go func() {
		running.Wait()
		healed()
	}()
	err := c.workload.run(faulty)
	<-faulty.Done()
	for i, result := range results {
		switch {
		case result == nil:
			c.injected[hand[i].name]++
		case errors.Is(result, errNoEffect):
			c.idle++
			c.logf("%s: %v", hand[i].name, result)
		default:
			c.t.Errorf("%s: %v", hand[i].name, result)
		}
	}
	Must(c.t, err)
	if slices.ContainsFunc(hand, func(f fault) bool {
		return slices.Contains([]string{wipe, purge, remove, oldStores, lostWrites}, f.name)
	}) {
		for _, op := range c.workload.ops {
			if op.Delete {
				c.wipedDeletes[op.Name] = op.Version
			}
		}
	}
	return c.judge()
}

func (c *campaign) judge() []check.Finding {
	healed := time.Now()
	findings := c.converge()
	c.recoveries = append(c.recoveries, time.Since(healed))
	if c.converged = len(findings) == 0; c.converged {
		findings = c.checkQuiet()
		c.checkpoints = append(c.checkpoints, time.Now())
	}
	findings = slices.Concat(findings, c.checkHistory(), c.checkSecrecy())
	c.logf("round %d: converged in %.1fs, %d findings", len(c.recoveries), c.recoveries[len(c.recoveries)-1].Seconds(), len(findings))
	return findings
}

func (c *campaign) checkHistory() []check.Finding {
	journal, err := c.readJournal()
	Must(c.t, err)
	commits, err := c.gitHistory()
	Must(c.t, err)
	writes, freezes, seen := c.history.read()
	stale, excusedWrites := check.History(c.workload.ops, slices.Concat(writes, commits, journal.seen), freezes, c.checkpoints)
	overlaps, excusedRuns := check.Overlaps(journal.runs, journal.stalls)
	c.excused = slices.Concat(excusedWrites, excusedRuns)
	c.logf("judged %d changes, %d writes to targets and %d runs of the witness", len(c.workload.ops), len(writes)+len(commits), len(journal.runs))
	findings := slices.Concat(seen, stale, overlaps, check.Doubles(c.createdVMs(), c.workload.ops))
	for _, violation := range slices.Concat(c.Avi.Violations(), c.GCE.Violations()) {
		findings = append(findings, check.Found(check.Unhealthy, "a simulator was sent %s", violation))
	}
	return findings
}

func (c *campaign) tookEffect() (faults int) {
	for _, count := range c.injected {
		faults += count
	}
	return faults
}

func (c *campaign) report() {
	text := ""
	for _, name := range slices.Sorted(maps.Keys(c.injected)) {
		text += fmt.Sprintf("\n%5d %s", c.injected[name], name)
	}
	excused := map[check.Rule]int{}
	for _, finding := range c.excused {
		if excused[finding.Rule]++; finding.Rule != check.Overlap {
			c.t.Log("within a freeze: ", finding)
		}
	}
	c.t.Logf("seed %d: %d faults and %d without effect, %d VMs, within freezes %v%s", c.seed, c.tookEffect(), c.idle, len(c.createdVMs()), excused, text)
	c.t.Log(c.history.counts)
	if sorted := slices.Sorted(slices.Values(c.recoveries)); len(sorted) > 0 {
		c.t.Logf("%d rounds converged in a median of %.1fs and at most %.1fs", len(sorted), sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds())
	}
}
