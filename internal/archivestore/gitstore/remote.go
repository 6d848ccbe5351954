package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

const (
	fetchedRef    = "refs/switchyard/fetched"
	defaultBranch = "main"

	// The shell's own printf starts no process, so the secrets are in no arguments.
	credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$SWITCHYARD_GIT_LOGIN" "$SWITCHYARD_GIT_SECRET"; }; f`
)

// overNetwork runs a command with the remote's credentials, which it reads anew so that they can be rotated.
func (g git) overNetwork(c *child) (string, error) {
	defer c.cancel()
	env, err := g.httpEnv()
	if err != nil {
		return "", err
	}
	c.Env = append(c.Env, env...)
	if g.SSHKeyFile != "" || g.KnownHostsFile != "" {
		dir, err := os.MkdirTemp("", "switchyard-ssh-")
		if err != nil {
			return "", err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if env, err = g.sshEnv(dir); err != nil {
			return "", err
		}
		c.Env = append(c.Env, env...)
	}
	return c.output()
}

func (g git) httpEnv() (env []string, err error) {
	if g.CAFile != "" {
		env = append(env, "GIT_SSL_CAINFO="+g.CAFile)
	}
	password := g.password
	if g.PasswordFile != "" {
		if password, err = textfile.ReadPassword(g.PasswordFile); err != nil {
			return nil, fmt.Errorf("--git-password-file: %w", err)
		}
	}
	remote, err := url.Parse(g.URL)
	if err != nil || !strings.HasPrefix(remote.Scheme, "http") || password+g.Username == "" {
		return env, nil
	}
	if strings.ContainsAny(password+g.Username, "\n\x00") {
		return nil, errors.New("the git user name and password must be one line each")
	}
	return append(env,
		"SWITCHYARD_GIT_LOGIN="+cmp.Or(g.Username, "git"), "SWITCHYARD_GIT_SECRET="+password, "GIT_CONFIG_COUNT=2",
		// The first stops other helpers from storing the password. The second answers for this host only.
		"GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=",
		"GIT_CONFIG_KEY_1=credential."+remote.Scheme+"://"+remote.Host+".helper", "GIT_CONFIG_VALUE_1="+credentialHelper,
	), nil
}

// sshEnv copies the files into dir, since ssh refuses a key that others can
// read, as in a mounted Secret, or that an editor gave other line ends.
func (g git) sshEnv(dir string) ([]string, error) {
	command := "ssh -o BatchMode=yes"
	for _, file := range []struct{ source, name, arguments string }{
		{g.SSHKeyFile, "key", ` -o IdentitiesOnly=yes -i "$SWITCHYARD_SSH_DIR/key"`},
		{g.KnownHostsFile, "hosts", ` -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$SWITCHYARD_SSH_DIR/hosts\""`},
	} {
		if file.source == "" {
			continue
		}
		content, err := textfile.Read(file.source)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file.name), append(content, '\n'), 0o600)
		}
		if err != nil {
			return nil, err
		}
		command += file.arguments
	}
	return []string{"SWITCHYARD_SSH_DIR=" + dir, "GIT_SSH_COMMAND=" + command}, nil
}

// remoteTip returns the commit of the remote's branch, or "" if it has no such branch.
func (g git) remoteTip(ctx context.Context, ref string) (string, error) {
	listing, err := g.overNetwork(g.command(ctx, "ls-remote", "--", g.URL, ref))
	if err != nil {
		return "", refusal{err}
	}
	for line := range strings.SplitSeq(listing, "\n") {
		if commit, name, _ := strings.Cut(line, "\t"); name == ref {
			return commit, nil
		}
	}
	return "", nil
}

// remoteBranch returns the remote's default branch.
func (g git) remoteBranch(ctx context.Context) (string, error) {
	listing, err := g.overNetwork(g.command(ctx, "ls-remote", "--symref", "--", g.URL, "HEAD"))
	if err != nil {
		return "", refusal{err}
	}
	if target, found := strings.CutPrefix(listing, "ref: refs/heads/"); found {
		return strings.Fields(target)[0], nil
	}
	// Only a clone learns which branch an empty repository is waiting for.
	probe := filepath.Join(g.gitDir(), "switchyard-probe")
	_ = os.RemoveAll(probe)
	defer func() { _ = os.RemoveAll(probe) }()
	clone := g.command(ctx, "clone", "--quiet", "--bare", "--depth=1", "--", g.URL, probe)
	clone.Env = slices.DeleteFunc(clone.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_DIR=") || strings.HasPrefix(variable, "GIT_WORK_TREE=")
	})
	if _, err := g.overNetwork(clone); err != nil {
		return "", refusal{err}
	}
	head := g.command(ctx, "symbolic-ref", "--short", "HEAD")
	head.Env = append(head.Env, "GIT_DIR="+probe)
	return head.output()
}

// fetch returns the commit of a remote ref, with its history or without.
func (g git) fetch(ctx context.Context, ref string, shallow bool) (string, error) {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if shallow {
		args = append(args, "--depth=1")
	}
	if _, err := g.overNetwork(g.command(ctx, append(args, "--", g.URL, "+"+ref+":"+fetchedRef)...)); err != nil {
		return "", err
	}
	return g.resolve(ctx, fetchedRef)
}

// refusedPush matches a server's verdict on what it was sent, as against a failure to reach it.
var refusedPush = regexp.MustCompile(`\[remote rejected\]|HTTP 413`)

// push never forces.
func (g git) push(ctx context.Context, commit, ref string) error {
	push := g.command(ctx, "push", "--quiet", "--no-verify", "--", g.URL, commit+":"+ref)
	_, err := g.overNetwork(push)
	if err != nil && refusedPush.Match(push.stderr.Bytes()) {
		return fmt.Errorf("%w: %w", store.ErrRefused, err)
	}
	return err
}
