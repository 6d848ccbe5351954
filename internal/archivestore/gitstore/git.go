package gitstore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// inherited are the variables of git's own that we pass on. Others could point it at another repository.
var inherited = []string{"GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_ASKPASS", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}

// settings keep git in the foreground, and files as they are in the commits.
var settings = []string{
	"-c", "gc.autoDetach=false", "-c", "maintenance.auto=false", "-c", "core.autocrlf=false", "-c", "core.fsmonitor=false",
	"-c", "init.defaultBranch=" + defaultBranch, "-c", "core.excludesFile=" + os.DevNull,
	// By default git maps a whole pack, and its memory follows the sum of the files.
	"-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m", "-c", "core.deltaBaseCacheLimit=32m",
	"-c", "pack.windowMemory=16m", "-c", "pack.deltaCacheSize=16m",
}

// git runs the git program on one repository.
type git struct {
	Options
}

func (g git) gitDir() string { return filepath.Join(g.Dir, ".git") }

// child is a running git command.
type child struct {
	*exec.Cmd
	name   string
	ctx    context.Context
	cancel context.CancelFunc
	stderr bytes.Buffer
}

func (g git) command(ctx context.Context, args ...string) *child {
	c := &child{name: args[0]}
	c.ctx, c.cancel = context.WithTimeoutCause(ctx, g.Timeout, fmt.Errorf("no result within --git-timeout of %v", g.Timeout))
	c.Cmd = exec.CommandContext(c.ctx, "git", slices.Concat(settings, args)...)
	c.Dir, c.Stderr = g.Dir, &c.stderr
	c.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	// Naming the directories keeps git from finding a repository further up.
	c.Env = append(c.Env, "GIT_DIR="+g.gitDir(), "GIT_WORK_TREE="+g.Dir, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	// A session of its own has no terminal to prompt on, and can be ended together with its helpers.
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGTERM) }
	c.WaitDelay = time.Second
	return c
}

// finish takes the result of Run or Wait, and says what went wrong.
func (c *child) finish(err error) error {
	defer c.cancel()
	if err == nil {
		return nil
	}
	if c.Process != nil {
		// As a container's first process we inherit the helpers that git left, and must reap them.
		_ = syscall.Kill(-c.Process.Pid, syscall.SIGKILL)
		for pid := 1; pid > 0; {
			pid, _ = syscall.Wait4(-c.Process.Pid, nil, 0, nil)
		}
	}
	if c.ctx.Err() != nil {
		return fmt.Errorf("git %s: %w", c.name, context.Cause(c.ctx))
	}
	return fmt.Errorf("git %s: %w: %.1000s", c.name, err, strings.Join(strings.Fields(c.stderr.String()), " "))
}

func (c *child) output() (string, error) {
	out, err := c.Output()
	return strings.TrimSuffix(string(out), "\n"), c.finish(err)
}

// pipes starts the command.
func (c *child) pipes() (stdin io.WriteCloser, stdout io.Reader, err error) {
	if stdin, err = c.StdinPipe(); err == nil {
		stdout, err = c.StdoutPipe()
	}
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		return nil, nil, c.finish(err)
	}
	return stdin, stdout, nil
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.command(ctx, args...).output()
}

func (g git) feed(ctx context.Context, input string, args ...string) error {
	c := g.command(ctx, args...)
	c.Stdin = strings.NewReader(input)
	_, err := c.output()
	return err
}

// ask runs a command whose exit status 1 means no.
func (g git) ask(ctx context.Context, args ...string) (answer string, yes bool, err error) {
	c := g.command(ctx, args...)
	answer, err = c.output()
	if err != nil && c.ProcessState.ExitCode() == 1 && c.stderr.Len() == 0 {
		return "", false, nil
	}
	return answer, err == nil, err
}

// resolve returns the commit that a name stands for, or "".
func (g git) resolve(ctx context.Context, name string) (string, error) {
	commit, _, err := g.ask(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
	return commit, err
}

func (g git) isAncestor(ctx context.Context, ancestor, descendant string) (bool, error) {
	_, yes, err := g.ask(ctx, "merge-base", "--is-ancestor", ancestor, descendant)
	return yes, err
}

func (g git) isShallow() bool {
	_, err := os.Stat(filepath.Join(g.gitDir(), "shallow"))
	return err == nil
}
