package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Copy is a repository that is open for reading: a temporary copy of the remote if there is one, and otherwise the directory's.
type Copy struct {
	git     git
	onlyTip bool
}

// OpenCopy is for a reader that comes back.
func OpenCopy(ctx context.Context, options Options) (*Copy, error) {
	return openCopy(ctx, options, false)
}

func openCopy(ctx context.Context, options Options, onlyTip bool) (_ *Copy, err error) {
	if err := options.normalize(); err != nil {
		return nil, err
	}
	c := &Copy{git{options}, onlyTip}
	if c.git.URL == "" {
		if _, err := os.Stat(c.git.gitDir()); err != nil {
			return nil, fmt.Errorf("%s has no git history", c.git.Dir)
		}
		return c, nil
	}
	if c.git.Dir, err = os.MkdirTemp("", "switchyard-restore-"); err != nil {
		return nil, err
	}
	if _, err = c.git.run(ctx, "init", "--quiet"); err == nil {
		err = c.Refresh(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Options returns where it reads from, with whole paths and no password in the URL.
func (c *Copy) Options() Options { return c.git.Options }

// Refresh makes the remote's branch this repository's HEAD. Reads may go on meanwhile.
func (c *Copy) Refresh(ctx context.Context) (err error) {
	g, branch := c.git, c.git.Branch
	if g.URL == "" {
		return nil
	}
	if branch == "" {
		if branch, err = g.remoteBranch(ctx); err != nil {
			return err
		}
	}
	ref := "refs/heads/" + branch
	args := []string{"fetch", "--quiet", "--force", "--update-head-ok", "--tags", "--", g.URL, "refs/heads/*:refs/heads/*"}
	if c.onlyTip {
		args = []string{"fetch", "--quiet", "--force", "--update-head-ok", "--depth=1", "--", g.URL, ref + ":" + ref}
	}
	if _, err := g.overNetwork(g.command(ctx, args...)); err != nil {
		return err
	}
	_, err = g.run(ctx, "symbolic-ref", "HEAD", ref)
	return err
}

// Read passes read the commits that lead to a version.
func (c *Copy) Read(ctx context.Context, version Version, read func(*History) error) (err error) {
	history := &History{blobs: &snapshot{ctx: ctx, git: c.git}}
	if history.Tip, err = c.git.find(ctx, version); err != nil {
		return err
	}
	err = read(history)
	return errors.Join(err, history.blobs.Close())
}

// Close removes a copy of the remote.
func (c *Copy) Close() {
	if c.git.URL != "" {
		_ = os.RemoveAll(c.git.Dir)
	}
}
