package main_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

const waitingLine = "Press Ctrl-C to stop."

// sandbox is a run of bin/sandbox, as make build left it.
type sandbox struct {
	*proc.Process
	t   *testing.T
	ctx context.Context
	// tmp is its TMPDIR.
	tmp string
}

func run(t *testing.T, args ...string) *sandbox {
	t.Helper()
	layout, err := infra.NewLayout(t.TempDir(), "")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)

	s := &sandbox{t: t, ctx: ctx, tmp: t.TempDir()}
	spec := layout.Spec("sandbox", "sandbox", args...)
	spec.Env = []string{"TMPDIR=" + s.tmp}
	s.Process, err = proc.Start(spec)
	must(t, err)
	t.Cleanup(func() {
		// SIGTERM first, because only Linux would take the children down too.
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		_ = s.Stop(ctx)
		if t.Failed() {
			t.Logf("output of sandbox %s:\n%s", strings.Join(args, " "), s.Log())
		}
	})
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *sandbox) eventually(check func(context.Context) error) {
	s.t.Helper()
	must(s.t, s.WaitUntil(s.ctx, check))
}

func (s *sandbox) waitForOutput(want string) {
	s.t.Helper()
	s.eventually(func(context.Context) error {
		if !strings.Contains(s.Log(), want) {
			return fmt.Errorf("no %q in the output", want)
		}
		return nil
	})
}

// wantOutput checks that the output so far matches each regular expression.
func (s *sandbox) wantOutput(patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(s.Log()) {
			s.t.Errorf("the output does not match %q", pattern)
		}
	}
}

// wantExit waits for the given exit status, and checks that no process or
// temporary file is left.
func (s *sandbox) wantExit(status int) {
	s.t.Helper()
	select {
	case <-s.Done():
	case <-s.ctx.Done():
		s.t.Fatal("the sandbox is still running")
	}
	if got := s.ExitCode(); got != status {
		s.t.Errorf("exit status = %d, want %d", got, status)
	}
	for name, pid := range s.children() {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			s.t.Errorf("%s (pid %d) outlived the sandbox", name, pid)
		}
	}
	if left, err := os.ReadDir(s.tmp); err != nil || len(left) > 0 {
		s.t.Errorf("left in TMPDIR: %v (error: %v)", left, err)
	}
}

// children returns the process IDs that the sandbox has listed, by name.
func (s *sandbox) children() map[string]int {
	s.t.Helper()
	pids := map[string]int{}
	for _, match := range regexp.MustCompile(`(?m)^  (\S+) +pid (\d+)`).FindAllStringSubmatch(s.Log(), -1) {
		pid, err := strconv.Atoi(match[2])
		must(s.t, err)
		pids[match[1]] = pid
	}
	return pids
}

func (s *sandbox) killChild(name string) {
	s.t.Helper()
	pid, ok := s.children()[name]
	if !ok {
		s.t.Fatalf("the sandbox lists no %s", name)
	}
	must(s.t, syscall.Kill(pid, syscall.SIGKILL))
}

// waitForEnv returns the settings in an env file as soon as it exists.
func (s *sandbox) waitForEnv(path string) map[string]string {
	s.t.Helper()
	var data []byte
	s.eventually(func(context.Context) (err error) {
		data, err = os.ReadFile(path)
		return err
	})
	env := map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[key] = value
	}
	return env
}

func kubeClient(t *testing.T, env map[string]string) kubernetes.Interface {
	t.Helper()
	// Unlike BuildConfigFromFlags, this has no fallback to another cluster.
	data, err := os.ReadFile(env["KUBECONFIG"])
	must(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	must(t, err)
	return kubernetes.NewForConfigOrDie(config)
}
