package inspect

import (
	"context"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/history"
)

func (c *command) log(ctx context.Context) error {
	return c.finish(c.readRange(ctx, func(reader history.Reader, from string) error {
		for file, err := range reader.Log(ctx, from, c.filter.globs()...) {
			if err == nil {
				err = c.show(reader, file)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func (c *command) diff(ctx context.Context) error {
	return c.finish(c.readRange(ctx, func(reader history.Reader, from string) error {
		files, err := reader.Diff(ctx, from)
		for i := 0; err == nil && i < len(files); i++ {
			err = c.show(reader, files[i])
		}
		return err
	}))
}

// readRange passes the history up to --until, and the commit of --since, or "" if that is before the first.
func (c *command) readRange(ctx context.Context, read func(reader history.Reader, from string) error) error {
	return gitstore.ReadHistory(ctx, c.source.Git, c.until, func(commits *gitstore.History) error {
		from, err := commits.Start(ctx, c.since)
		if err != nil {
			return err
		}
		return read(history.Reader{History: commits, Identities: c.source.Identities}, from)
	})
}

func (c *command) show(reader history.Reader, file history.File) error {
	before, after, err := reader.Open(file)
	if err != nil || (!c.wants(before.Object, file.Path) && !c.wants(after.Object, file.Path)) {
		return err
	}
	found, differs := compare(before, after)
	if found.Commit, found.Time, found.Authors = file.Commit, file.Time, file.Authors; !differs {
		return nil
	}
	if after.Object == nil && file.After != "" {
		found.Verb = "unreadable"
	}
	return c.printer.print(found)
}

func (c *command) wants(object manifest.Object, path string) bool {
	return object != nil && c.filter.matches(history.KeyOf(object, path), manifest.String(object, "kind"))
}
