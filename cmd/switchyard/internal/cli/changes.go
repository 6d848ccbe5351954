package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/internal/app/moment"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const maxObjectColumn = 72

func newChangesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "changes", Short: "List what has changed across the cluster, and who changed it", Args: cobra.NoArgs,
		Example: "  switchyard changes --since 1h\n  switchyard changes -n shop --kind deploy --author alice --follow",
	}
	b, flags := newReporter(command, looking), command.Flags()
	var filter timeline.Filter
	since := flags.String("since", "1h", "a `time`: 90m or 1d ago, yesterday 17:00, or 2026-03-01T09:30:00Z")
	flags.StringSliceVarP(&filter.Namespaces, "namespace", "n", nil, "show only these `namespaces`; unset means all")
	kinds := flags.StringSlice("kind", nil, "show only these `kinds`")
	flags.StringSliceVar(&filter.Authors, "author", nil, "show only those by users or programs with these `texts` in their names, or by unknown")
	flags.BoolVar(&filter.Status, "status", false, "also show the changes of nothing but a status")
	follow := flags.BoolP("follow", "f", false, "go on showing changes as they come")
	completeFlag(command, "kind", b.object(new(string)))
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if filter.Since, err = moment.Parse(*since, time.Now()); err != nil {
			return badUsage("--since: %v", err)
		}
		filter.Namespaces, filter.Authors = tidy(filter.Namespaces), tidy(filter.Authors)
		return b.connected(command.Context(), func(conn *stream.Conn) error {
			f, err := fleet.Read(command.Context(), conn)
			if err == nil {
				filter.Resources, err = f.Watched(tidy(*kinds))
			}
			if err != nil {
				return err
			}
			if err := f.Stale(); err != nil {
				_, _ = fmt.Fprintln(command.ErrOrStderr(), "switchyard: the latest changes may be missing:", err)
			}
			printer := &changePrinter{out: command.OutOrStdout(), format: b.format, follow: *follow}
			return printer.run(command.Context(), conn, f.Layout(), filter)
		})
	}
	return command
}

// tidy puts a flag's values into lower case, and drops the blank ones.
func tidy(values []string) (tidied []string) {
	for _, value := range values {
		if value = strings.ToLower(strings.TrimSpace(value)); value != "" {
			tidied = append(tidied, value)
		}
	}
	return tidied
}

var errShown = errors.New("all changes have been shown")

// changePrinter writes a table that may go on for ever.
type changePrinter struct {
	out    io.Writer
	format format
	follow bool
	// width is that of the objects' column so far.
	width int
}

func (c *changePrinter) run(ctx context.Context, conn *stream.Conn, layout stream.Layout, filter timeline.Filter) error {
	changes := timeline.New(layout)
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return changes.Follow(running, conn, layout, filter.Since) })
	tasks.Go(func() error {
		if err := changes.AwaitLoaded(running); err != nil {
			return err
		}
		return changes.Tail(running, filter, c.print)
	})
	if err := tasks.Wait(); !errors.Is(err, errShown) && (ctx.Err() == nil || !c.follow) {
		return err
	}
	return nil
}

func (c *changePrinter) print(changes []timeline.Change) error {
	p := &page{}
	if c.format == jsonFormat {
		for _, change := range changes {
			line, _ := json.Marshal(change) // It holds only plain values.
			p.text.WriteString(escape.JSON(string(line)) + "\n")
		}
	} else {
		c.describe(p, changes)
	}
	if _, err := io.WriteString(c.out, p.text.String()); err != nil || c.follow {
		return err
	}
	return errShown
}

func (c *changePrinter) describe(p *page, changes []timeline.Change) {
	if len(changes) == 0 && !c.follow {
		p.line("Nothing has changed since then.")
	}
	isFirst := c.width == 0 && len(changes) > 0
	for _, change := range changes {
		c.width = max(c.width, len("OBJECT"), min(len(change.Key.String()), maxObjectColumn))
	}
	row := func(at, action, object, author string) {
		p.line("%-19s   %-7s   %-*s   %s", at, action, c.width, object, author)
	}
	if isFirst {
		row("TIME", "CHANGE", "OBJECT", "AUTHOR")
	}
	for _, change := range changes {
		row(change.Observed.Local().Format(time.DateTime), string(change.Action), change.Key.String(), fmt.Sprint(change.Author))
	}
}
