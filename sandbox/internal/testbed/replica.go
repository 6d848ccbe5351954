package testbed

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
)

var replicas atomic.Int32

// ProgramDir returns where the programs under test are.
func ProgramDir(t testing.TB) string {
	t.Helper()
	bin, err := infra.FindBinDir()
	Must(t, err)
	return filepath.Join(bin, programDir)
}

// Replica is a running program.
type Replica struct {
	*service.Replica
	t testing.TB
}

// Run runs a program until the test ends. The test fails if the program
// reports a data race, and shows the end of its log if it fails.
func Run(t testing.TB, program string, env []string, args ...string) *Replica {
	t.Helper()
	replica, err := service.Start(service.Options{
		Program: program, Name: fmt.Sprint(program, "-", replicas.Add(1)), Dir: t.TempDir(),
		BinDir: ProgramDir(t), Args: args, Env: env,
	})
	Must(t, err)
	t.Cleanup(func() {
		replica.Close()
		if _, race, found := strings.Cut(replica.Log(), "WARNING: DATA RACE"); found {
			t.Errorf("%s has a data race: %.6000s", replica.Name(), race)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", replica.Name(), replica.LogTail())
		}
	})
	return &Replica{Replica: replica, t: t}
}

// AwaitProblem waits until /readyz gives the reason.
func (r *Replica) AwaitProblem(reason string) {
	r.t.Helper()
	Eventually(r.t, func() error {
		if ready, text := r.Readiness(); ready || !strings.Contains(text, reason) {
			return fmt.Errorf("%s says %q, want %q", r.Name(), text, reason)
		}
		return nil
	})
}

// AwaitReady waits until /readyz answers 200.
func (r *Replica) AwaitReady() *Replica {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	Must(r.t, r.WaitReady(ctx))
	return r
}

// AwaitLog waits until one line of the log has all of the texts.
func (r *Replica) AwaitLog(texts ...string) {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(fmt.Sprintf("%s logged %q", r.Name(), texts), r.Logged(texts...) > 0, true) })
}

// Logged counts the lines of the log that have all of the texts.
func (r *Replica) Logged(texts ...string) (lines int) {
	for line := range strings.Lines(r.Log()) {
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			lines++
		}
	}
	return lines
}

// Value returns the sum of a metric's matching series.
func (r *Replica) Value(metric string, labels ...string) (value float64) {
	r.t.Helper()
	Eventually(r.t, func() (err error) {
		value, err = r.Metric(metric, labels...)
		return err
	})
	return value
}

// AwaitValue waits until that sum is as wanted.
func (r *Replica) AwaitValue(want float64, metric string, labels ...string) {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(r.Name()+" "+metric, r.Value(metric, labels...), want) })
}

// Terminate sends SIGTERM, and fails the test unless the program exits with 0.
func (r *Replica) Terminate() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	Must(r.t, r.Stop(ctx))
}

// AwaitExit returns the program's exit code.
func (r *Replica) AwaitExit() int {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(r.Name()+" runs", r.Running(), false) })
	return r.ExitCode()
}

// AwaitEvenShares waits until the replicas own all 16 partitions, evenly.
func AwaitEvenShares(t testing.TB, replicas ...*Replica) {
	t.Helper()
	Eventually(t, func() error {
		var shares []float64
		total := 0.0
		for _, replica := range replicas {
			shares = append(shares, replica.Value("switchyard_partitions_owned"))
			total += shares[len(shares)-1]
		}
		if total != 16 || slices.Max(shares)-slices.Min(shares) > 1 {
			return fmt.Errorf("the shares are %v", shares)
		}
		return nil
	})
}
