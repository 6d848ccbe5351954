package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// Version selects a commit. The zero Version is the branch's tip.
type Version struct {
	// Commit is anything that git takes for one.
	Commit string
	// At, unless it is zero, selects the branch's last commit up to that time.
	At time.Time
	// Search, if it is set, picks a commit from those that lead to the one selected so far.
	Search func(*History) (commit string, err error)
}

// IsTip reports whether nothing is selected.
func (v Version) IsTip() bool { return v.Commit == "" && v.At.IsZero() && v.Search == nil }

// Commit is the one that a version selected.
type Commit struct {
	ID   string
	Time time.Time
}

func (c Commit) String() string {
	return fmt.Sprintf("commit %.7s of %s", c.ID, c.Time.Format(time.RFC3339))
}

// ReadVersion passes read the files of a commit. It reads the remote if there
// is one, and otherwise the directory's history. It changes neither.
func ReadVersion(ctx context.Context, options Options, version Version, read func(store.Files, Commit) error) error {
	return open(ctx, options, version, version.IsTip(), func(history *History) (err error) {
		g, commit := history.blobs.git, Commit{ID: history.Tip}
		if version.Search != nil {
			if commit.ID, err = version.Search(history); err != nil && g.isShallow() {
				return fmt.Errorf("%w%s", err, inShallowCopy)
			} else if err != nil {
				return err
			}
		}
		date, err := g.run(ctx, "log", "-1", "--no-show-signature", "--format=%cI", commit.ID)
		if err == nil {
			commit.Time, err = time.Parse(time.RFC3339, date)
		}
		if err == nil {
			err = history.blobs.moveTo(ctx, g, commit.ID)
		}
		if err != nil {
			return err
		}
		return read(history.blobs, commit)
	})
}

// ReadHistory is ReadVersion for the commits that lead to a version.
func ReadHistory(ctx context.Context, options Options, version Version, read func(*History) error) error {
	return open(ctx, options, version, false, read)
}

func open(ctx context.Context, options Options, version Version, onlyTip bool, read func(*History) error) error {
	c, err := openCopy(ctx, options, onlyTip)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Read(ctx, version, read)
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

// lastUpTo returns the last commit up to a time of those that lead to tip, or "".
func (g git) lastUpTo(ctx context.Context, tip string, at time.Time) (string, error) {
	return g.run(ctx, "rev-list", "-1", "--first-parent", fmt.Sprint("--min-age=", at.Unix()), tip)
}

const inShallowCopy = " in this shallow copy: give --git-url to read the whole history"

func (g git) find(ctx context.Context, version Version) (commit string, err error) {
	name := cmp.Or(version.Commit, g.Branch, "HEAD")
	missing := fmt.Sprintf("the archive has no commit %q", name)
	if commit, err = g.resolve(ctx, name+"^{commit}"); commit != "" && !version.At.IsZero() {
		missing = "the archive has no commit as early as " + version.At.Format(time.RFC3339)
		commit, err = g.lastUpTo(ctx, commit, version.At)
	}
	switch {
	case err != nil, commit != "":
		return commit, err
	case g.isShallow():
		return "", errors.New(missing + inShallowCopy)
	}
	return "", errors.New(missing)
}
