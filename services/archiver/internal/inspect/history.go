package inspect

import (
	"context"
	"errors"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

func (c *command) log(ctx context.Context) error {
	return c.finish(c.readRange(ctx, func(history *gitstore.History, from string) error {
		commits := history.Tip
		if from != "" {
			commits = from + ".." + commits
		}
		for revision, err := range history.Log(ctx, commits, c.filter.globs()...) {
			if err == nil {
				err = c.show(history, revision)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func (c *command) diff(ctx context.Context) error {
	return c.finish(c.readRange(ctx, func(history *gitstore.History, from string) error {
		changes, err := history.Diff(ctx, from)
		if err != nil {
			return err
		}
		return c.show(history, gitstore.Revision{Changes: changes})
	}))
}

// readRange passes the history up to --until, and the commit of --since, or "" if that is before the first.
func (c *command) readRange(ctx context.Context, read func(history *gitstore.History, from string) error) error {
	return gitstore.ReadHistory(ctx, c.source.Git, c.until, func(history *gitstore.History) error {
		from, err := history.Start(ctx, c.since)
		if err != nil {
			return err
		}
		return read(history, from)
	})
}

func (c *command) show(history *gitstore.History, revision gitstore.Revision) error {
	for _, file := range revision.Changes {
		if strings.HasPrefix(file.Path, ".") || !strings.HasSuffix(file.Path, ".yaml") {
			continue
		}
		before, beforeErr := c.readBlob(history, file.Before)
		after, afterErr := c.readBlob(history, file.After)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		if !c.wants(before.object, file.Path) && !c.wants(after.object, file.Path) {
			continue
		}
		found, differs := compare(before, after)
		if found.Commit, found.Time = revision.Commit, revision.Time.UTC(); !differs {
			continue
		}
		if err := c.printer.print(found); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) wants(object manifest.Object, path string) bool {
	return object != nil && c.filter.matches(keyOf(object, path), manifest.String(object, "kind"))
}

// readBlob takes a file that holds no object for none.
func (c *command) readBlob(history *gitstore.History, blob string) (version, error) {
	if blob == "" {
		return version{}, nil
	}
	content, err := history.Blob(blob)
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		return version{}, err
	}
	return parseVersion(content, c.source.Identities), nil
}
