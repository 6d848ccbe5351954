package gitstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// lockPatience lets a person's git command finish before its lock counts as a crash's.
	lockPatience = 2 * time.Second
	// checkInterval spaces full checks while, say, the remote refuses every push.
	checkInterval = time.Minute
)

// harmless matches findings about how an intact object was written, which a new clone would have too.
var harmless = regexp.MustCompile(`(?m)^(error in|warning in|notice:) .*$`)

// repair mends what a crash or a bad disk leaves, and reports whether it changed anything.
func (r *Repository) repair(ctx context.Context) (changed bool) {
	r.branchRef, r.listing = "", listing{}
	changed = r.removeStaleLocks(ctx)
	if _, err := r.run(ctx, "ls-files", "--", "none"); isExit(err) && os.Remove(filepath.Join(r.gitDir(), "index")) == nil {
		_, _ = r.run(ctx, "read-tree", "HEAD") // If HEAD is bad too, the check below says so.
		changed = true
	}
	if time.Since(r.checked) < checkInterval {
		return changed
	}
	r.checked = time.Now()
	fsck := r.command(ctx, "fsck", "--no-dangling", "--no-progress")
	findings, damage := fsck.output()
	if !isExit(damage) || strings.TrimSpace(harmless.ReplaceAllString(findings+"\n"+fsck.stderr.String(), "")) == "" {
		return changed
	}
	kept, err := r.setAside()
	if err != nil {
		r.log.Error("Could not set a damaged repository aside", zap.Error(err))
		return changed
	}
	r.log.Error("The local repository is damaged: starting a new one, with the remote's history if there is a remote",
		zap.String("keptAs", kept), zap.Error(damage))
	r.reset()
	return true
}

// isExit tells git's own verdict from a deadline, or a failure to run it.
func isExit(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Exited()
}

func (r *Repository) removeStaleLocks(ctx context.Context) (removed bool) {
	_ = filepath.WalkDir(r.gitDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".lock") {
			return nil
		}
		if info, err := entry.Info(); err == nil && backoff.Sleep(ctx, lockPatience-max(time.Since(info.ModTime()), 0)) {
			_ = os.Remove(path)
			removed = true
		}
		return nil
	})
	return removed
}

// removeLitter removes what writes that failed or were killed have left, which git would keep for weeks.
func (r *Repository) removeLitter() {
	for _, pattern := range []string{"objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/??/tmp_obj_*", "fast_import_crash_*"} {
		litter, _ := fs.Glob(os.DirFS(r.gitDir()), pattern) // The patterns are good.
		for _, name := range litter {
			_ = os.Remove(filepath.Join(r.gitDir(), name)) // The next failure tries again.
		}
	}
}

// setAside keeps the damaged repository, whose history may be the only copy.
func (r *Repository) setAside() (string, error) {
	kept := filepath.Join(r.Dir, ".git-damaged-"+time.Now().UTC().Format("20060102T150405.000"))
	return kept, os.Rename(r.gitDir(), kept)
}
