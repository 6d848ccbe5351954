package main_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
)

func TestBadCommandLineExitsWithOneLine(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"infra":           "--dir is required",
		"infra --colour":  "unknown flag: --colour",
		"up --replicas 0": "--replicas must be at least 1",
		"demo now":        `unknown command "now"`,
	} {
		t.Run(args, func(t *testing.T) {
			s := run(t, strings.Fields(args)...)
			s.wantExit(2)
			s.wantOutput(`^sandbox: ` + want + `.*\n$`)
		})
	}
}

func TestInfraServesUntilSIGTERM(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	envFile := filepath.Join(dir, "env")
	s := run(t, "infra", "--dir", dir)
	env := s.waitForEnv(envFile)
	if len(env) != 11 || env["NATS_URL"] == "" || env["CTRL_IPADDRESS"] == "" || env["SWITCHYARD_GCE_AUTH"] != "none" {
		t.Fatalf("env = %v, want KUBECONFIG, NATS_URL, ETCD_ENDPOINTS, six settings for Avi and two for GCE", env)
	}

	// No retries: the file promises that everything is ready.
	_, err := kubeClient(t, env).CoreV1().ServiceAccounts("default").Get(s.ctx, "default", metav1.GetOptions{})
	must(t, err)
	conn, err := nats.Connect(env["NATS_URL"])
	must(t, err)
	conn.Close()
	must(t, probe.OK(env["ETCD_ENDPOINTS"]+"/health")(s.ctx))

	second := run(t, "infra", "--dir", dir)
	second.wantExit(1)
	second.wantOutput("another sandbox is running")

	s.Signal(syscall.SIGTERM)
	s.wantExit(0)
	if _, err := os.Stat(envFile); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the env file outlived the sandbox (error: %v)", err)
	}
}

func TestInfraSaysWhichPartDied(t *testing.T) {
	t.Parallel()
	s := run(t, "infra", "--dir", t.TempDir())
	s.waitForOutput(waitingLine)
	s.killChild("nats-1")
	s.wantExit(1)
	s.wantOutput("nats-1 exited: signal: killed", "Server is ready")
}

func TestCtrlCDuringStartUpLeavesNothing(t *testing.T) {
	t.Parallel()
	for args, status := range map[string]int{"demo": 0, "demo --exit": 1} {
		t.Run(args, func(t *testing.T) {
			s := run(t, strings.Fields(args)...)
			s.waitForOutput("NATS is ready")
			s.Signal(syscall.SIGINT)
			s.wantExit(status)
		})
	}
}

func TestUpAnnotatesTheSamplesAndOutlivesAReplica(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := run(t, "up", "--dir", dir, "--replicas", "2")
	s.waitForOutput(waitingLine)
	if children := s.children(); children["watcher-2"] == 0 || children["annotator-2"] == 0 || children["annotator-3"] != 0 {
		t.Errorf("processes = %v, want two watchers and two annotators", children)
	}

	s.killChild("annotator-1")
	s.waitForOutput("annotator-1 exited")
	nodes := kubeClient(t, s.waitForEnv(filepath.Join(dir, "env"))).CoreV1().Nodes()
	s.eventually(func(ctx context.Context) error {
		node, err := nodes.Get(ctx, "worker-1", metav1.GetOptions{})
		if err == nil && node.Annotations["flannel.alpha.coreos.com/public-ip-overwrite"] != "203.0.113.1" {
			return fmt.Errorf("annotations are %v", node.Annotations)
		}
		return err
	})

	s.Signal(syscall.SIGTERM)
	s.wantExit(0)
}

func TestDemoPlaysEveryScene(t *testing.T) {
	t.Parallel()
	s := run(t, "demo", "--exit")
	s.wantExit(0)
	s.wantOutput(
		`6 of 16`,
		`worker-1 .* public-ip-overwrite=198\.51\.100\.1 +after \d`,
		`worker-6 .* public-ipv6-overwrite=2001:db8:1::6 +after \d`,
		`kill -9 annotator-1`,
		`annotator-2 .* 8 of 16\n +annotator-3 .* 8 of 16`,
		`\$ curl .*\n +The stand-in for 198\.51\.100\.1:8080 got GET shop\.example\.com/cart`,
	)
}

func TestCtrlCEndsTheDemoAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := run(t, "demo")
	s.waitForOutput(waitingLine)
	s.wantOutput(`set -a; \. `, `kubectl patch node`, `nats stream info EVENTS`, `annotator-2 +pid`, `http://127\.0\.0\.1:\d+/[a-z2-7]{26}/`)
	s.Signal(syscall.SIGINT)
	s.wantExit(0)
	// Anything after this line would be a service that did not stop cleanly.
	s.wantOutput(`Stopping the sandbox\n$`)
}
