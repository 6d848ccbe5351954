package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/services/archiver/internal/store"
)

// Version selects a commit. The zero Version is the branch's tip.
type Version struct {
	// Commit is anything that git takes for one.
	Commit string
	// At, unless it is zero, selects the branch's last commit up to that time.
	At time.Time
}

// ReadVersion passes read the files of a commit, and a line that describes it.
// It reads the remote if there is one, and otherwise the directory's history. It changes neither.
func ReadVersion(ctx context.Context, options Options, version Version, read func(files store.Files, description string) error) (err error) {
	if err := options.normalize(); err != nil {
		return err
	}
	g := git{options}
	if g.URL != "" {
		if g.Dir, err = os.MkdirTemp("", "switchyard-restore-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(g.Dir) }()
		if err := g.copyRemote(ctx, version); err != nil {
			return err
		}
	} else if _, err := os.Stat(g.gitDir()); err != nil {
		return fmt.Errorf("%s has no git history", g.Dir)
	}
	commit, err := g.find(ctx, version)
	if err != nil {
		return err
	}
	description, err := g.run(ctx, "log", "-1", "--no-show-signature", "--format=commit %h of %cI", commit)
	if err != nil {
		return err
	}
	files := &snapshot{ctx: ctx, git: g}
	if err := files.moveTo(ctx, g, commit); err != nil {
		return err
	}
	err = read(files, description)
	return errors.Join(err, files.Close())
}

// Uncommitted returns the committed files that were changed or removed in the
// directory since. It is empty if that cannot be told.
func Uncommitted(ctx context.Context, options Options) []string {
	if options.normalize() != nil {
		return nil
	}
	c := git{options}.command(ctx, "diff", "--name-only", "--no-ext-diff", "-z", "HEAD", "--")
	c.Env = append(c.Env, "GIT_OPTIONAL_LOCKS=0")
	paths, _ := c.output()
	return strings.FieldsFunc(paths, func(r rune) bool { return r == 0 })
}

// copyRemote makes the remote's branch this repository's HEAD.
func (g git) copyRemote(ctx context.Context, version Version) (err error) {
	if _, err := g.run(ctx, "init", "--quiet"); err != nil {
		return err
	}
	branch := g.Branch
	if branch == "" {
		if branch, err = g.remoteBranch(ctx); err != nil {
			return err
		}
	}
	ref := "refs/heads/" + branch
	args := []string{"fetch", "--quiet", "--update-head-ok", "--tags", "--", g.URL, "refs/heads/*:refs/heads/*"}
	if version == (Version{}) {
		args = []string{"fetch", "--quiet", "--update-head-ok", "--depth=1", "--", g.URL, ref + ":" + ref}
	}
	if _, err := g.overNetwork(g.command(ctx, args...)); err != nil {
		return err
	}
	_, err = g.run(ctx, "symbolic-ref", "HEAD", ref)
	return err
}

func (g git) find(ctx context.Context, version Version) (commit string, err error) {
	name := cmp.Or(version.Commit, g.Branch, "HEAD")
	missing := fmt.Sprintf("the archive has no commit %q", name)
	if commit, err = g.resolve(ctx, name+"^{commit}"); commit != "" && !version.At.IsZero() {
		missing = "the archive has no commit as early as " + version.At.Format(time.RFC3339)
		commit, err = g.run(ctx, "rev-list", "-1", "--first-parent", fmt.Sprint("--min-age=", version.At.Unix()), commit)
	}
	switch {
	case err != nil, commit != "":
		return commit, err
	case g.isShallow():
		return "", errors.New(missing + " in this shallow copy: give --git-url to read the whole history")
	}
	return "", errors.New(missing)
}
