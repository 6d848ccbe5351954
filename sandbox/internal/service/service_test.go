package service_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
)

// fakeEnv makes the test binary act as a service.
const fakeEnv = "SERVICE_TEST_FAKE"

const metrics = `# TYPE writes_total counter
writes_total{kind="node",result="ok"} 3
writes_total{kind="node",result="error"} 4
writes_total{kind="pod",result="ok"} 5
# TYPE latency_seconds histogram
latency_seconds_bucket{le="+Inf"} 2
latency_seconds_sum 0.5
latency_seconds_count 2
`

func TestMain(m *testing.M) {
	if os.Getenv(fakeEnv) == "" {
		os.Exit(m.Run())
	}
	addr := flag.String("http-addr", "", "")
	unready := flag.String("unready", "", "")
	flag.Parse()
	http.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if *unready != "" {
			http.Error(w, *unready, http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, metrics) })
	log.Fatal(http.ListenAndServe(*addr, nil))
}

func startFake(t *testing.T, args ...string) (context.Context, *service.Replica) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	r, err := service.Start(service.Options{
		Program: filepath.Base(self), BinDir: filepath.Dir(self), Name: "fake", Dir: t.TempDir(),
		Args: args, Env: []string{fakeEnv + "=1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, r
}

func TestReplicaKeepsItsAddressAcrossARestart(t *testing.T) {
	ctx, r := startFake(t)
	for range 2 {
		if err := r.WaitReady(ctx); err != nil {
			t.Fatal(err)
		}
		if ready, text := r.Readiness(); !ready {
			t.Errorf("Readiness() = false, %q; want true", text)
		}
		r.Kill()
		if ready, text := r.Readiness(); ready || text == "" {
			t.Errorf("Readiness() of a dead replica = %v, %q; want false and a reason", ready, text)
		}
		if err := r.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReadinessGivesTheReasons(t *testing.T) {
	const reasons = "no broker\nno cluster"
	ctx, r := startFake(t, "--unready", reasons)
	err := r.WaitUntil(ctx, func(context.Context) error {
		if ready, text := r.Readiness(); ready || text != reasons {
			return fmt.Errorf("got %v, %q; want false, %q", ready, text, reasons)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestWaitReadyQuotesAReplicaThatExits(t *testing.T) {
	ctx, r := startFake(t, "--colour")
	if err := r.WaitReady(ctx); err == nil || !strings.Contains(err.Error(), "fake exited: exit status 2") {
		t.Errorf("WaitReady() = %v, want the exit", err)
	}
}

func TestMetricSumsMatchingSeries(t *testing.T) {
	ctx, r := startFake(t)
	if err := r.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name   string
		labels []string
		want   float64
	}{
		{"writes_total", nil, 12},
		{"writes_total", []string{"result=ok"}, 8},
		{"writes_total", []string{"result=ok", "kind=pod"}, 5},
		{"writes_total", []string{"kind=service"}, 0},
		{"latency_seconds_count", nil, 2},
	} {
		if got, err := r.Metric(tc.name, tc.labels...); err != nil || got != tc.want {
			t.Errorf("Metric(%s, %q) = %v, %v; want %v", tc.name, tc.labels, got, err, tc.want)
		}
	}
	if _, err := r.Metric("writes"); !errors.Is(err, service.ErrNoMetric) {
		t.Errorf("Metric of an unknown name: %v, want ErrNoMetric", err)
	}
	if _, err := r.Metric("writes_total", "result", "ok"); err == nil {
		t.Error("Metric accepted a label with no value")
	}
}
