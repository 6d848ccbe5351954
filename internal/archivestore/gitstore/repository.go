// Package gitstore keeps an archive in a git repository, with the git program.
//
// An update builds one commit on the tip of the branch and pushes it without
// force. If another writer came first, it starts over from the new tip, so
// nothing is ever merged. The local branch and its files follow only after the push.
package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// pushedRef is the last commit that we know the remote's branch to have had.
	pushedRef = "refs/switchyard/pushed"
	// gcInterval is the number of commits between offers to repack.
	gcInterval = 50
)

var (
	errOvertaken = errors.New("another writer pushed first")
	contention   = backoff.Policy{First: 50 * time.Millisecond, Max: 2 * time.Second}
)

// refusal is a failure that says nothing about the health of the local repository.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Repository is a [store.Store]. Processes may share its directory as well as its remote.
type Repository struct {
	git
	author string
	log    *zap.Logger
	// OnReset, if it is set, is called when files that were stored may be gone.
	OnReset func()
	// NoPush keeps a dry run from seeding an emptied remote.
	NoPush bool
	// IsGenerated, if it is set, picks the files that a first checkout may replace without keeping a copy.
	IsGenerated func(content []byte) bool

	// turn is taken in order. The directory's lock is not, and batch after batch would keep a sweep from it.
	turn *semaphore.Weighted
	// These belong to whoever holds the directory's lock.
	branchRef string
	listing   listing
	commits   int
	checked   time.Time
}

// New checks the settings. It touches neither the directory nor the remote.
func New(options Options, author string, log *zap.Logger) (*Repository, error) {
	address, err := mail.ParseAddress(author)
	if err != nil || strings.ContainsAny(address.Name+address.Address, "<>\n") {
		return nil, fmt.Errorf("--git-author is %q: write it as Name <user@host>", author)
	}
	if err := options.normalize(); err != nil {
		return nil, err
	}
	return &Repository{git: git{options}, author: strings.TrimSpace(address.Name + " <" + address.Address + ">"), log: log, turn: semaphore.NewWeighted(1)}, nil
}

// Update implements [store.Store].
func (r *Repository) Update(ctx context.Context, edit store.Edit) error {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for attempt, repaired := 1, false; ; attempt++ {
		err := r.attempt(ctx, edit)
		if err == nil {
			return nil
		}
		r.removeLitter()
		_, refused := errors.AsType[refusal](err)
		switch {
		case ctx.Err() != nil:
			r.log.Warn("Abandoned an update of the archive, which will be made again", zap.NamedError("because", context.Cause(ctx)))
			return err
		case refused:
			return err
		case errors.Is(err, errOvertaken):
			backoff.Sleep(ctx, contention.Delay(attempt))
		case repaired || !r.repair(ctx):
			return err
		default:
			r.log.Warn("Repaired the local repository", zap.NamedError("after", err))
			repaired = true
		}
	}
}

func (r *Repository) attempt(ctx context.Context, edit store.Edit) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	base, remote, err := r.catchUp(ctx)
	if err != nil {
		return err
	}
	if err := r.listing.moveTo(ctx, r.git, base); err != nil {
		return err
	}
	d := &draft{snapshot: snapshot{ctx: ctx, git: r.git, listing: r.listing}, marks: map[string]int{}, rules: newRules(ctx, r.git)}
	message, err := edit(d)
	commit, err := d.finish(r.author, message, err)
	if err != nil {
		return err
	}
	if r.URL != "" && !r.NoPush && commit != remote {
		// A slow push would never end if each pause of the broker cut it short. It cannot undo another's.
		if ctx.Err() == nil {
			ctx = context.WithoutCancel(ctx)
		}
		if err := r.push(ctx, commit, r.branchRef); err != nil {
			// Asking beats parsing: servers word a lost race in many ways.
			if tip, tipErr := r.remoteTip(ctx, r.branchRef); tipErr != nil || tip == remote {
				return refusal{err}
			}
			return errOvertaken
		}
	} else if commit == base {
		return nil
	}
	if err := r.advance(ctx, base, commit, r.URL != ""); err != nil {
		return err
	}
	if r.commits++; r.commits%gcInterval == 1 {
		if _, err := r.run(ctx, "gc", "--auto", "--quiet"); err != nil {
			r.log.Warn("Could not repack the local repository", zap.Error(err))
		}
	}
	return nil
}

// catchUp moves the local branch to the commit to build on, and returns it and the remote's tip.
func (r *Repository) catchUp(ctx context.Context) (base, remote string, err error) {
	local, err := r.resolve(ctx, r.branchRef)
	if err == nil {
		err = r.resumeCheckout(ctx, local)
	}
	if err != nil || r.URL == "" {
		return local, "", err
	}
	if remote, err = r.remoteTip(ctx, r.branchRef); err != nil || remote == local {
		return local, remote, err
	}
	if remote == "" {
		base, err = r.seed(ctx, local)
	} else if remote, err = r.fetch(ctx, r.branchRef, local == ""); err == nil {
		base, err = r.choose(ctx, local, remote)
	}
	if err == nil && base != local {
		err = r.advance(ctx, local, base, base == remote)
	}
	return base, remote, err
}

// seed returns what to offer a remote that lacks the branch. It would refuse
// a shallow history, so that starts over from the same files.
func (r *Repository) seed(ctx context.Context, local string) (string, error) {
	if !r.isShallow() {
		return local, nil
	}
	r.reset()
	name, address, _ := strings.Cut(strings.TrimSuffix(r.author, ">"), "<")
	name = cmp.Or(strings.TrimSpace(name), address)
	c := r.command(ctx, "commit-tree", "--no-gpg-sign", "-m", "Start the archive on a new branch", local+"^{tree}")
	c.Env = append(c.Env, "GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+address, "GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+address)
	return c.output()
}

// choose settles a difference between the two branches. The remote wins,
// unless the local one only adds commits that were never pushed.
func (r *Repository) choose(ctx context.Context, local, remote string) (string, error) {
	if local == "" {
		return remote, nil
	}
	if behind, err := r.isAncestor(ctx, local, remote); err != nil || behind {
		return remote, err
	}
	pushed, err := r.resolve(ctx, pushedRef)
	if err != nil {
		return "", err
	}
	if pushed == local { // Someone rewrote the history, and we must not bring it back.
		r.reset()
		return remote, nil
	}
	if ahead, err := r.isAncestor(ctx, remote, local); err != nil || ahead {
		return local, err
	}
	keep := "unpushed-" + local[:12]
	r.log.Warn("The local branch has commits that the remote lacks: keeping them on another branch", zap.String("branch", keep))
	r.reset()
	_, err = r.run(ctx, "update-ref", "refs/heads/"+keep, local)
	return remote, err
}

func (r *Repository) reset() {
	if r.OnReset != nil {
		r.OnReset()
	}
}
