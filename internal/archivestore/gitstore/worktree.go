package gitstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

// checkoutFile names the commit that the files came from while they are being
// brought to the branch's, so that a crash in between can be made good.
const checkoutFile = "switchyard-checkout"

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// lock gives this process the directory until unlock, or until it dies.
func (r *Repository) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(r.Dir)
	if err != nil {
		return nil, err
	}
	for {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = dir.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || !backoff.Sleep(ctx, 20*time.Millisecond) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", r.Dir, err), dir.Close())
		}
	}
}

// open creates the repository if need be, and settles which branch to use.
func (r *Repository) open(ctx context.Context) error {
	if _, err := os.Stat(r.gitDir()); errors.Is(err, fs.ErrNotExist) {
		if r.branchRef != "" {
			r.reset()
		}
		r.branchRef, r.listing = "", listing{}
		if _, err := r.run(ctx, "init", "--quiet"); err != nil {
			return err
		}
	}
	if r.branchRef != "" {
		return nil
	}
	r.removeLitter()
	head, err := r.resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	current, _, err := r.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	switch {
	case err != nil:
		return err
	case head == "":
		return r.nameBranch(ctx, current)
	case current == "":
		return refusal{fmt.Errorf("%s is on no branch: check one out", r.Dir)}
	case r.Branch != "" && current != "refs/heads/"+r.Branch:
		return refusal{fmt.Errorf("%s is on %s: check out --git-branch %s there, or use another directory", r.Dir, current, r.Branch)}
	}
	r.branchRef = current
	return nil
}

// nameBranch points a repository that has no commits at the right branch.
func (r *Repository) nameBranch(ctx context.Context, ref string) (err error) {
	branch := r.Branch
	if branch == "" && r.URL != "" {
		if branch, err = r.remoteBranch(ctx); err != nil {
			return err
		}
	}
	if branch != "" {
		ref = "refs/heads/" + branch
	}
	if _, err = r.run(ctx, "symbolic-ref", "HEAD", ref); err == nil {
		r.branchRef = ref
	}
	return err
}

// advance moves the branch, if it is still at from, and then the files.
func (r *Repository) advance(ctx context.Context, from, to string, pushed bool) error {
	if err := os.WriteFile(filepath.Join(r.gitDir(), checkoutFile), []byte(from), 0o600); err != nil {
		return err
	}
	updates := fmt.Sprintf("update %s %s %s\n", r.branchRef, to, cmp.Or(from, strings.Repeat("0", len(to))))
	if pushed {
		updates += fmt.Sprintf("update %s %s\n", pushedRef, to)
	}
	if err := r.feed(ctx, updates, "update-ref", "--stdin"); err != nil {
		return err
	}
	return r.resumeCheckout(ctx, to)
}

// resumeCheckout touches only the paths that changed, so that people's edits of other files stay.
func (r *Repository) resumeCheckout(ctx context.Context, to string) error {
	pending := filepath.Join(r.gitDir(), checkoutFile)
	from, err := os.ReadFile(pending)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// If the note is damaged, all files are checked out.
	if !objectID.Match(from) {
		from = nil
	}
	changes, err := r.diff(ctx, string(from), to)
	if err != nil {
		return err
	}
	files, err := store.Directory(r.Dir).Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = files.Close() }()

	var index, checkout strings.Builder
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		e := changes[path]
		if !e.isDirectory() {
			if err := r.keepEdit(files, path, e, len(from) == 0); err != nil {
				return err
			}
		}
		switch {
		case e.isDirectory():
		case e.exists():
			fmt.Fprintf(&index, "%s %s\t%s\x00", e.mode, e.id, path)
			fmt.Fprintf(&checkout, "%s\x00", path)
		case !slices.ContainsFunc(strings.Split(path, "/"), isGitDir):
			fmt.Fprintf(&index, "0 %s\t%s\x00", e.id, path)
			_ = files.Remove(path) // It may be a directory with someone's own files in it.
		}
	}
	if err := r.feed(ctx, index.String(), "update-index", "-z", "--replace", "--index-info"); err != nil {
		return err
	}
	if err := r.feed(ctx, checkout.String(), "checkout-index", "-z", "--force", "--index", "--stdin"); err != nil {
		return err
	}
	return os.Remove(pending)
}

// keepEdit saves a file that is about to be replaced, if someone changed it and did not commit.
func (r *Repository) keepEdit(files store.Tree, path string, e entry, isFirst bool) error {
	content, err := files.Read(path)
	if errors.Is(err, store.ErrTooLarge) {
		return r.keepLarge(path)
	}
	// The repository's attributes may have had it checked out with other line ends.
	stored := bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	if err != nil || isBlob(e.was, content) || isBlob(e.was, stored) || isBlob(e.id, content) {
		return nil //nolint:nilerr // What cannot be read as a file holds no edit.
	}
	// An archive that has lost its repository, or never had one, is all uncommitted.
	if isFirst && (strings.HasPrefix(path, ".switchyard-") || (r.IsGenerated != nil && r.IsGenerated(content))) {
		return nil
	}
	sum := sha256.Sum256(content)
	kept := fmt.Sprintf("%.200s.edit-%x", path, sum[:4])
	r.log.Warn("Keeping an uncommitted edit under another name", zap.String("file", path), zap.String("keptAs", kept))
	return files.Write(kept, content)
}

// keepLarge moves aside a file that is too large to tell whether it was edited.
func (r *Repository) keepLarge(path string) error {
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return err
	}
	kept := fmt.Sprintf("%.200s.edit-%x", path, time.Now().UnixNano())
	r.log.Warn("Keeping a large file under another name", zap.String("file", path), zap.String("keptAs", kept))
	return errors.Join(root.Rename(path, kept), root.Close())
}

func isGitDir(name string) bool { return strings.EqualFold(name, ".git") }
