package proc_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

// idle announces that the script's set-up is done, and keeps it alive.
const idle = "echo up; while :; do sleep 0.01; done"

func start(t *testing.T, path string, args []string, env ...string) *proc.Process {
	t.Helper()
	p, err := proc.Start(proc.Spec{
		Name: "child", Path: path, Args: args, Env: env,
		LogFile: filepath.Join(t.TempDir(), "logs", "child.log"),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func shell(t *testing.T, script string) *proc.Process {
	t.Helper()
	return start(t, "/bin/sh", []string{"-c", script})
}

func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func waitForLog(t *testing.T, p *proc.Process, want string) {
	t.Helper()
	err := p.WaitUntil(patience(t), func(context.Context) error {
		if !strings.Contains(p.Log(), want) {
			return fmt.Errorf("no %q in the log", want)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want it to contain %q", err, part)
		}
	}
}

func TestExitIsExplainedWithTheEndOfTheLog(t *testing.T) {
	p := shell(t, "echo early; seq 100; echo late >&2; exit 3")
	<-p.Done()
	if got := p.ExitCode(); got != 3 {
		t.Errorf("ExitCode() = %d, want 3", got)
	}
	wantError(t, p.Err(), "child exited", "exit status 3", "late")
	if strings.Contains(p.Err().Error(), "early") || !strings.HasPrefix(p.Log(), "early") {
		t.Errorf("the first line belongs in Log but not in Err: %v", p.Err())
	}
}

func TestMissingProgramSaysHowToBuildIt(t *testing.T) {
	dir := t.TempDir()
	_, err := proc.Start(proc.Spec{Name: "etcd", Path: filepath.Join(dir, "etcd"), LogFile: filepath.Join(dir, "log")})
	wantError(t, err, filepath.Join(dir, "etcd"), "run make build")
}

func TestEnvironmentIsNotInherited(t *testing.T) {
	t.Setenv("KUBECONFIG", "/the/users/own")
	t.Setenv("GORACE", "halt_on_error=1")
	p := start(t, "/usr/bin/env", nil, "NATS_URL=first", "NATS_URL=last")
	<-p.Done()

	got := slices.DeleteFunc(strings.Split(strings.TrimSpace(p.Log()), "\n"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return key == "PATH" || key == "HOME" || key == "TMPDIR"
	})
	if want := []string{"GORACE=halt_on_error=1", "NATS_URL=last"}; !slices.Equal(got, want) {
		t.Errorf("environment = %q, want %q", got, want)
	}
}

func TestChildLeadsItsOwnProcessGroup(t *testing.T) {
	p := shell(t, idle)
	if group, err := syscall.Getpgid(p.PID()); err != nil || group != p.PID() {
		t.Errorf("group = %d, %v; want %d", group, err, p.PID())
	}
}

func TestStopReturnsTheExitError(t *testing.T) {
	clean := shell(t, "trap 'exit 0' TERM; "+idle)
	waitForLog(t, clean, "up")
	if err := clean.Stop(patience(t)); err != nil {
		t.Errorf("Stop() = %v, want nil", err)
	}

	failing := shell(t, "trap 'exit 4' TERM; "+idle)
	waitForLog(t, failing, "up")
	if exit, ok := errors.AsType[*exec.ExitError](failing.Stop(patience(t))); !ok || exit.ExitCode() != 4 {
		t.Errorf("Stop() = %v, want exit status 4", exit)
	}
}

func TestStopKillsAProcessThatIgnoresSIGTERM(t *testing.T) {
	p := shell(t, "trap '' TERM; "+idle)
	waitForLog(t, p, "up")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, p.Stop(ctx), "child was killed")
	if p.Running() || p.ExitCode() != -1 {
		t.Errorf("Running() = %v, ExitCode() = %d; want false, -1", p.Running(), p.ExitCode())
	}
}

func TestStopWakesAFrozenProcess(t *testing.T) {
	p := shell(t, "trap 'exit 0' TERM; "+idle)
	waitForLog(t, p, "up")
	p.Freeze()
	if err := p.Stop(patience(t)); err != nil {
		t.Errorf("Stop() = %v, want nil", err)
	}
}

func TestRestartReplacesTheProcessAndAppendsToItsLog(t *testing.T) {
	p := shell(t, idle)
	waitForLog(t, p, "up")
	firstPID, firstDone := p.PID(), p.Done()
	if err := p.Restart(); err != nil {
		t.Fatal(err)
	}
	<-firstDone
	waitForLog(t, p, "up\nup\n")
	if p.PID() == firstPID || p.Err() != nil {
		t.Errorf("PID() = %d (was %d), Err() = %v; want a new, running process", p.PID(), firstPID, p.Err())
	}
}

func TestWaitUntilBlamesTheProcessThatDied(t *testing.T) {
	p, needed := shell(t, idle), shell(t, "echo disk full; exit 1")
	err := p.WaitUntil(patience(t), func(context.Context) error { return errors.New("not yet") }, needed)
	wantError(t, err, "exit status 1", "disk full")
}

func TestWaitUntilKeepsTheLastComplaint(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	err := shell(t, idle).WaitUntil(ctx, func(ctx context.Context) error {
		if calls++; calls == 1 {
			return errors.New("no leader")
		}
		cancel()
		return ctx.Err()
	})
	wantError(t, err, "waiting for child", "no leader")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want it to wrap context.Canceled", err)
	}
}

func TestWaitAnyReturnsTheFirstExit(t *testing.T) {
	wantError(t, proc.WaitAny(patience(t), shell(t, idle), shell(t, "exit 0")), "exited with status 0")
}
