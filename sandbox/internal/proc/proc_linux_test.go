package proc_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

// parentDirEnv makes the test binary act as a parent for a test to kill.
const parentDirEnv = "PROC_TEST_PARENT_DIR"

func TestMain(m *testing.M) {
	// Go never ends the main thread, so keep it from the tests that end theirs.
	runtime.LockOSThread()
	dir := os.Getenv(parentDirEnv)
	if dir == "" {
		os.Exit(m.Run())
	}
	child, err := proc.Start(proc.Spec{Name: "sleep", Path: "/bin/sleep", Args: []string{"120"}, LogFile: filepath.Join(dir, "log")})
	if err != nil {
		panic(err)
	}
	fmt.Println(child.PID())
	<-child.Done()
}

// state returns the kernel's one-letter state of a process, or "" if it is gone.
func state(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	_, rest, _ := strings.Cut(string(stat), ") ")
	return rest[:1]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx := patience(t)
	for !holds() {
		select {
		case <-ctx.Done():
			t.Fatalf("timed out waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func TestChildDiesWithItsParent(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	parent := start(t, self, nil, parentDirEnv+"="+t.TempDir())
	waitForLog(t, parent, "\n")
	child, err := strconv.Atoi(strings.TrimSpace(parent.Log()))
	if err != nil {
		t.Fatal(err)
	}
	parent.Kill()
	eventually(t, "the child is dead", func() bool { return state(child) == "" || state(child) == "Z" })
}

func TestChildOutlivesTheThreadThatStartedIt(t *testing.T) {
	spec := proc.Spec{Name: "child", Path: "/bin/sh", Args: []string{"-c", "trap 'exit 0' TERM; " + idle}, LogFile: filepath.Join(t.TempDir(), "log")}
	var (
		p   *proc.Process
		err error
	)
	thread := make(chan int)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with us.
		p, err = proc.Start(spec)
		thread <- syscall.Gettid()
	}()
	task := fmt.Sprint("/proc/self/task/", <-thread)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)

	eventually(t, "the thread is gone", func() bool {
		_, err := os.Stat(task)
		return errors.Is(err, os.ErrNotExist)
	})
	waitForLog(t, p, "up")
	if err := p.Stop(patience(t)); err != nil {
		t.Errorf("the child did not live to see SIGTERM: %v", err)
	}
}

func TestFreezeHasTakenEffectWhenItReturns(t *testing.T) {
	p := start(t, "/bin/sleep", []string{"120"})
	for range 20 {
		p.Freeze()
		p.Freeze()
		if got := state(p.PID()); got != "T" {
			t.Fatalf("state after Freeze = %q, want T", got)
		}
		p.Thaw()
		if got := state(p.PID()); got == "T" {
			t.Fatal("still stopped after Thaw")
		}
	}
}
