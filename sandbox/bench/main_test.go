// Package bench_test measures Switchyard and its peers side by side, as real
// processes. docs/reference/performance.md has the method and the figures.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

var (
	runs      = flag.Int("runs", 3, "runs of each measure, of which the median counts")
	katafygio = flag.String("katafygio", "", "the katafygio program to compare the archiver with")
	outDir    = flag.String("out", "", "directory for results.md and results.svg")
)

// size says how much work each measure does.
type size struct {
	runs int
	// nodes exist, and idleChanges of them are made one by one. Each steady load lasts for load.
	nodes, idleChanges int
	load               time.Duration
	// shortLease is the peer's, and burners is the number of busy processes that saturate each core.
	shortLease time.Duration
	burners    int
	// idle is how long an idle system is watched.
	idle time.Duration
	// defaultLease includes the peer's, whose failover takes long.
	defaultLease     bool
	replicas         []int
	keysPerReplica   int
	watched, events  int
	few, synced, all int
	dumped, restored int
	deleted          int
	// largest is the number of Nodes at full scale, and maxChurn the highest rate that is tried there.
	largest, maxChurn int
	commitInterval    time.Duration
}

func fullSize() size {
	return size{
		runs: *runs, nodes: 400, idleChanges: 300, load: 10 * time.Second, defaultLease: true,
		shortLease: lease.DefaultDuration, burners: 4, idle: 130 * time.Second,
		replicas: []int{1, 2, 4, 5, 8}, keysPerReplica: 320, watched: 2000, events: 100_000,
		few: 15_000, synced: 100_000, all: 150_000, dumped: 20_000, restored: 20_000, deleted: 120_000,
		largest: 5000, maxChurn: 16_000, commitInterval: 10 * time.Second,
	}
}

var measures = []struct {
	name    string
	run     func(*rig)
	cluster infra.ClusterOptions
}{
	{name: "latency", run: (*rig).measureLatency},
	{name: "failover", run: (*rig).measureFailover},
	{name: "freeze", run: (*rig).measureFrozenBroker},
	{name: "restart", run: (*rig).measureRollingRestart},
	{name: "throughput", run: (*rig).measureThroughput},
	{name: "apiserver", run: (*rig).measureAPIServerLoad},
	{name: "managers", run: (*rig).measureManagers},
	{name: "bus", run: (*rig).measureBus},
	{name: "tombstones", run: (*rig).measureTombstones},
	{name: "dump", run: (*rig).measureDump},
	{name: "restore", run: (*rig).measureRestore},
	{name: "sync", run: (*rig).measureSync},
	{name: "ui", run: (*rig).measureWebView},
	{name: "tenthscale", run: func(r *rig) { r.measureScale(r.largest / 10) }, cluster: withMachines},
	{name: "fullscale", run: func(r *rig) { r.measureScale(r.largest) }, cluster: withMachines},
}

var results report

func Benchmark(b *testing.B) {
	for _, measure := range measures {
		b.Run(measure.name, func(b *testing.B) {
			for b.Loop() {
				measure.run(newRig(b, fullSize(), &results, measure.cluster))
			}
		})
	}
}

// The benchmarks check their own work, so this keeps them running. It judges no speed.
func TestEveryMeasureRunsAtASmallSize(t *testing.T) {
	small := size{
		runs: 1, nodes: 20, idleChanges: 5, load: 200 * time.Millisecond, replicas: []int{2}, keysPerReplica: 16,
		shortLease: 8 * time.Second, idle: 200 * time.Millisecond,
		watched: 20, events: 300, few: 20, synced: 40, all: 60, dumped: 20, restored: 20, deleted: 20,
		largest: 100, maxChurn: 250, commitInterval: 200 * time.Millisecond,
	}
	for _, measure := range measures {
		t.Run(measure.name, func(t *testing.T) {
			t.Parallel()
			var found report
			if measure.run(newRig(t, small, &found, measure.cluster)); len(found.rows) == 0 {
				t.Error("nothing was measured")
			}
		})
	}
}

func TestMain(m *testing.M) {
	status := m.Run()
	if len(results.rows) == 0 {
		os.Exit(status)
	}
	fmt.Print("\n", results.table())
	if *outDir != "" {
		if err := results.save(*outDir); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}
