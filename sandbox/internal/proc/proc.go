// Package proc runs child processes that can be killed, frozen and restarted,
// and that explain themselves when they die.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// inherited is all that a child sees of our environment. Passing on more would
// let the user's KUBECONFIG or NATS_URL point a child at a real system.
var inherited = []string{"PATH", "HOME", "TMPDIR", "GORACE"}

// Spec describes a child process.
type Spec struct {
	// Name identifies the process in errors.
	Name string
	// Path is the program to run.
	Path string
	// Args are its arguments, without the program's name.
	Args []string
	// Env holds KEY=value pairs, added to PATH, HOME, TMPDIR and GORACE. The
	// last value of a key wins.
	Env []string
	// LogFile receives standard output and standard error. Start empties it
	// and creates its directory.
	LogFile string
}

// Process is a child process, across restarts. It leads its own process group,
// so a terminal's Ctrl-C reaches only the parent, which can then stop its
// children in order. On Linux it dies with the parent.
//
// Its methods are safe for concurrent use.
type Process struct {
	spec Spec

	mu     sync.Mutex
	latest *run
}

// run is one execution of the program.
type run struct {
	pid  int
	done chan struct{}
	// code and err may be read once done is closed.
	code int
	err  error
}

// Start starts the process and returns without waiting for it.
func Start(spec Spec) (*Process, error) {
	if _, err := os.Stat(spec.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("start %s: %s is missing: run make build", spec.Name, spec.Path)
	}
	if err := emptyLog(spec.LogFile); err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	r, err := launch(spec)
	if err != nil {
		return nil, err
	}
	return &Process{spec: spec, latest: r}, nil
}

// Restart kills the process if it is running, and starts it again with the
// same Spec. The log is appended to.
func (p *Process) Restart() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest.kill()
	r, err := launch(p.spec)
	if err != nil {
		return err
	}
	p.latest = r
	return nil
}

// Kill sends SIGKILL to the process group and waits for the process to exit.
// It does nothing if the process has exited already.
func (p *Process) Kill() { p.current().kill() }

// Stop sends SIGTERM and waits for the process to exit, killing it if ctx ends
// first. It returns nil only for exit status 0.
func (p *Process) Stop(ctx context.Context) error {
	r := p.current()
	r.signal(syscall.SIGTERM)
	r.signal(syscall.SIGCONT) // A frozen process cannot act on SIGTERM.
	select {
	case <-r.done:
	case <-ctx.Done():
		r.kill()
		if r.err != nil {
			return p.withLog(fmt.Errorf("%s was killed, still running after SIGTERM: %w", p.Name(), context.Cause(ctx)))
		}
	}
	if r.err != nil {
		return p.exitError(r)
	}
	return nil
}

// Freeze suspends the process, as a long pause or a stalled machine would.
func (p *Process) Freeze() {
	if r := p.current(); r.signal(syscall.SIGSTOP) {
		awaitStopped(r.pid)
	}
}

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Signal sends sig to the process group, as a terminal would. It does nothing
// if the process has exited.
func (p *Process) Signal(sig syscall.Signal) { p.current().signal(sig) }

// Name returns the name from the Spec.
func (p *Process) Name() string { return p.spec.Name }

// PID returns the process ID of the latest run.
func (p *Process) PID() int { return p.current().pid }

// Done returns a channel that is closed when the latest run has exited.
func (p *Process) Done() <-chan struct{} { return p.current().done }

// Running reports whether the latest run has yet to exit.
func (p *Process) Running() bool { return !p.current().exited() }

// ExitCode returns the exit status of the latest run, or -1 if that is still
// running or was ended by a signal.
func (p *Process) ExitCode() int {
	if r := p.current(); r.exited() {
		return r.code
	}
	return -1
}

// Err returns nil while the process runs. After that it returns an error that
// says how the process ended and quotes the end of its log.
func (p *Process) Err() error {
	if r := p.current(); r.exited() {
		return p.exitError(r)
	}
	return nil
}

func (p *Process) exitError(r *run) error {
	if r.err == nil {
		return p.withLog(fmt.Errorf("%s exited with status 0", p.Name()))
	}
	return p.withLog(fmt.Errorf("%s exited: %w", p.Name(), r.err))
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func launch(spec Spec) (*run, error) {
	log, err := os.OpenFile(spec.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.

	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env = environment(spec.Env)
	cmd.Stdout, cmd.Stderr = log, log
	if err := spawn(cmd); err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}

	r := &run{pid: cmd.Process.Pid, done: make(chan struct{})}
	go func() {
		r.err = cmd.Wait()
		r.code = cmd.ProcessState.ExitCode()
		close(r.done)
	}()
	return r, nil
}

func environment(extra []string) []string {
	env := []string{} // Never nil, which would mean "inherit everything".
	for _, key := range inherited {
		if value, ok := os.LookupEnv(key); ok {
			env = append(env, key+"="+value)
		}
	}
	return append(env, extra...)
}

func (r *run) exited() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// signal reports whether sig was sent. It sends nothing after the exit, when
// the ID may belong to someone else.
func (r *run) signal(sig syscall.Signal) bool {
	return !r.exited() && syscall.Kill(-r.pid, sig) == nil
}

func (r *run) kill() {
	r.signal(syscall.SIGKILL)
	<-r.done
}
