// Simulation runs the watcher, the leases, the engine and nats-server in one
// process, on a virtual clock and under random faults. A seed always gives the same run.
//
// Its tests build it with a runtime that makes this so: see runtime_test.go. There
// goroutines switch only when they block, so nothing in this package needs a lock.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"time"
)

// virtualEpoch is when the clock of a build with the tag faketime starts.
var virtualEpoch = time.Unix(1257894000, 0)

// report is the last line of a run's output.
type report struct {
	// Faults counts those that took effect, by kind.
	Faults          map[string]int
	Changes, Writes int
	// Recoveries are the times from the end of each round to convergence.
	Recoveries []time.Duration
	Lasted     time.Duration
	// Digest covers every byte on the network, and when it arrived.
	Digest   string
	Findings []string
}

func main() {
	seed := flag.Uint64("seed", 1, "decides the run")
	dir := flag.String("dir", "", "an empty directory for the broker's stores")
	flag.Parse()
	if !time.Now().Equal(virtualEpoch) || runtime.GOMAXPROCS(0) != 1 || *dir == "" {
		fmt.Fprintln(os.Stderr, "run make simulate")
		os.Exit(2)
	}
	w := newWorld(rand.New(rand.NewPCG(*seed, 0)), *dir, sha256.New())
	w.run()
	w.report.Lasted, w.report.Digest = time.Since(virtualEpoch), fmt.Sprintf("%x", w.digest.Sum(nil))
	must(json.NewEncoder(os.Stdout).Encode(w.report))
}

// must is for what only a mistake in the simulation itself can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func logf(format string, args ...any) {
	fmt.Printf("%s\t%s\n", time.Now().Format(clockFormat), fmt.Sprintf(format, args...))
}

const clockFormat = "04:05.000"
