// Package chaos_test runs all of Switchyard under random faults, and checks its
// guarantees. docs/reference/faults.md has the method and the figures.
package chaos_test

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	seed       = flag.Uint64("seed", 0, "decides the workload and the faults; 0 picks one")
	faults     = flag.Int("faults", 0, "how many faults of TestCampaign must take effect")
	perRound   = flag.Int("round", 25, "how many faults come between two checks")
	soak       = flag.Duration("soak", 0, "how long TestSoak runs")
	mutants    = flag.Bool("mutants", false, "run TestMutantIsCaught")
	partitions = flag.Int("partitions", 4, "of the stream; each costs the brokers a Raft group for every service")
	outDir     = flag.String("out", "", "directory that keeps the logs and stores")
)

var everything = []string{watcher, annotator, archiver, aviSync, calicoSync, actuator, witness}

// fullSetup is what a campaign runs on. Sweeps would hide a lost event, which is why the witness has none.
func fullSetup() setup {
	return setup{services: everything, brokers: 3, sweepPeriod: 30 * time.Second, idleLimit: 2 * time.Minute}
}

func chosenSeed() uint64 {
	if *seed != 0 {
		return *seed
	}
	return uint64(rand.Uint32()) + 1
}

func TestCampaign(t *testing.T) {
	if *faults == 0 {
		t.Skip("run make chaos")
	}
	c := newCampaign(t, fullSetup(), chosenSeed())
	c.enough = *faults
	c.mustPass(c.deal(2**faults), *perRound)
	if c.tookEffect() < *faults && !t.Failed() {
		t.Errorf("only %d faults took effect", c.tookEffect())
	}
}

func TestGuaranteesHoldUnderOneFaultOfEachKind(t *testing.T) {
	c := newCampaign(t, fullSetup(), max(*seed, 1))
	// Of two rounds, one has no wipe to excuse a lost tombstone.
	c.mustPass(c.shuffle(kinds), (len(kinds)+1)/2)
}
