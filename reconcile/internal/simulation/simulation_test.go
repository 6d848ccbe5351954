package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/overlay"
)

var (
	firstSeed = flag.Uint64("seed", 1, "of the first run; each further run takes the next")
	faults    = flag.Int("faults", 300, "how many faults must take effect")
	outDir    = flag.String("out", "", "directory for the logs of the first run and of those that fail")
	mutants   = flag.Bool("mutants", false, "run TestMutantIsCaught")
)

// simulate returns a run's report and all of its output. A crash is a finding.
func simulate(t *testing.T, program string, seed uint64) (r report, output []byte) {
	dir := t.TempDir()
	defer func() { _ = os.RemoveAll(dir) }() // There may be thousands.
	command := exec.CommandContext(t.Context(), program, "-seed", fmt.Sprint(seed), "-dir", dir)
	command.Env = []string{"GOMAXPROCS=1", "GOGC=off", "TZ=UTC"}
	output, err := command.CombinedOutput()
	if err == nil {
		err = json.Unmarshal(output[bytes.LastIndexByte(bytes.TrimSpace(output), '\n')+1:], &r)
	}
	if err != nil {
		r.Findings = []string{fmt.Sprintf("crashed: %v\n%s", err, output[max(len(output)-2000, 0):])}
	}
	return r, output
}

func TestSimulation(t *testing.T) {
	program := build(t)

	t.Run("a seed replays the same run", func(t *testing.T) {
		digests := map[string]bool{}
		for seed := *firstSeed; seed < *firstSeed+2; seed++ {
			// At once, so that the machine treats them differently.
			var outputs [3][]byte
			var runs sync.WaitGroup
			for i := range outputs[1:] {
				runs.Go(func() { _, outputs[i+1] = simulate(t, program, seed) })
			}
			var r report
			r, outputs[0] = simulate(t, program, seed)
			runs.Wait()
			if !bytes.Equal(outputs[0], outputs[1]) || !bytes.Equal(outputs[0], outputs[2]) || r.Digest == "" || digests[r.Digest] {
				t.Errorf("seed %d gave different runs, or another seed's: %+v", seed, r)
			}
			digests[r.Digest] = true
		}
	})

	t.Run("the guarantees hold", func(t *testing.T) {
		var (
			mu      sync.Mutex
			sum     = tally{report: report{Faults: map[string]int{}}}
			next    = *firstSeed
			workers sync.WaitGroup
		)
		take := func() (seed uint64, more bool) {
			mu.Lock()
			defer mu.Unlock()
			// A run that is under way counts as a fault, so that one fault means one run.
			if underWay := int(next-*firstSeed) - sum.runs; sum.faults+underWay >= *faults || sum.failed >= maxFailures {
				return 0, false
			}
			next++
			return next - 1, true
		}
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for seed, more := take(); more; seed, more = take() {
					r, output := simulate(t, program, seed)
					if len(r.Findings) > 0 {
						t.Errorf("%.600s\nreplay it with make simulate SEED=%d FAULTS=1", r.Findings[0], seed)
					}
					if *outDir != "" && (len(r.Findings) > 0 || seed == *firstSeed) {
						if err := os.WriteFile(filepath.Join(*outDir, fmt.Sprint(seed, ".log")), output, 0o600); err != nil {
							t.Error(err)
						}
					}
					mu.Lock()
					sum.add(r)
					mu.Unlock()
				}
			})
		}
		workers.Wait()
		t.Log(sum)
	})
}

// maxFailures is as many as anyone will read.
const maxFailures = 10

// tally sums the reports of runs.
type tally struct {
	report
	runs, failed, faults int
}

func (t *tally) add(r report) {
	t.runs, t.failed = t.runs+1, t.failed+min(len(r.Findings), 1)
	t.Changes, t.Writes, t.Lasted, t.Recoveries = t.Changes+r.Changes, t.Writes+r.Writes, t.Lasted+r.Lasted, append(t.Recoveries, r.Recoveries...)
	for name, count := range r.Faults {
		t.Faults[name] += count
		t.faults += count
	}
}

func (t tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d runs of %v in all, %d failed: %d faults, %d changes, %d writes", t.runs, t.Lasted.Round(time.Second), t.failed, t.faults, t.Changes, t.Writes)
	if sorted := slices.Sorted(slices.Values(t.Recoveries)); len(sorted) > 0 {
		fmt.Fprintf(&text, "\n%d rounds converged in a median of %.1fs and at most %.1fs", len(sorted), sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds())
	}
	for _, name := range slices.Sorted(maps.Keys(t.Faults)) {
		fmt.Fprintf(&text, "\n%5d %s", t.Faults[name], name)
	}
	return text.String()
}

// allMutants break one guarantee each. Their keys are what the judge must then say.
var allMutants = map[string]overlay.Edit{
	"key ran in two places":  {File: "internal/lease/renew.go", Old: "sent.Add(m.Duration)", New: "sent.Add(time.Hour)"},
	"missed delete":          {File: "internal/watcher/follower.go", Old: "changes[subject] = event.Delete", New: "continue"},
	"stale write":            {File: "reconcile/internal/cache/proof.go", Old: "if then[resource] == stated.Checksums.Of(resource, p.partition) {", New: "if true {"},
	"live thing deleted":     {File: "reconcile/internal/cache/object.go", Old: "object.State, object.TooLarge = Unknown,", New: "object.State, object.TooLarge = Absent,"},
	"failing key not listed": {File: "reconcile/internal/worker/attempt.go", Old: "a.fail(err, result.Permanent, log)", New: "a.succeed()"},
	"not quiet":              {File: "internal/watcher/index.go", Old: "if msg.Header.Get(event.HeaderFormat) == event.Format {", New: "if false {"},
}

func TestMutantIsCaught(t *testing.T) {
	for rule, mutation := range allMutants {
		t.Run(rule, func(t *testing.T) {
			if overlay.New(t).Apply(moduleRoot(t), mutation); !*mutants {
				t.Skip("run make mutants")
			}
			program := build(t, mutation)
			for seed := range uint64(40) {
				if r, _ := simulate(t, program, seed+1); strings.Contains(strings.Join(r.Findings, "\n"), rule) {
					t.Logf("seed %d: %.200s", seed+1, r.Findings[0])
					return
				}
			}
			t.Error("no run found it")
		})
	}
}
