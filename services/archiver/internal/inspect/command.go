// Package inspect shows what changed in an archive, and how a cluster differs from it.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/app/moment"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

const (
	logSummary  = `Shows each change that the archive's history has, newest first, field by field.`
	diffSummary = `Shows, field by field, what differs between two times of the archive, or with --live between it and a cluster.`
)

type command struct {
	source  source.Source
	filter  filter
	printer printer
	format  string
	// since is the earlier end, and until the later.
	since, until gitstore.Version

	live bool
	kube kube.Options
}

// LogProgram returns the log command, which writes to out.
func LogProgram(out io.Writer) app.Program {
	c := &command{printer: printer{out: out}}
	return c.program("archiver log", logSummary, c.addFlags, func() (func(context.Context) error, error) { return c.log, nil })
}

// DiffProgram returns the diff command, which writes to out.
func DiffProgram(out io.Writer) app.Program {
	c := &command{printer: printer{out: out}}
	return c.program("archiver diff", diffSummary, func(flags *pflag.FlagSet) {
		flags.BoolVar(&c.live, "live", false, "compare with the cluster; without --since, the archive as it is now")
		c.addFlags(flags)
		c.kube.AddFlags(flags)
		flags.Lookup("kubeconfig").Usage = source.KubeconfigUsage
	}, c.prepareDiff)
}

func (c *command) program(name, summary string, addFlags func(*pflag.FlagSet), prepare func() (func(context.Context) error, error)) app.Program {
	return app.Program{
		Name: name, Arguments: "[KIND/NAME...]", Summary: summary, Tool: true, Flags: addFlags, Hooks: app.Hooks{Configure: c.configure},
		Prepare: func(context.Context, app.Process) (func(context.Context) error, error) { return prepare() },
	}
}

func (c *command) addFlags(flags *pflag.FlagSet) {
	addVersionFlag(flags, &c.since, "since", "begin after this `time` or commit: 1h or 1d ago, yesterday 17:00, 2026-03-01 09:30, or 1a2b3c4")
	addVersionFlag(flags, &c.until, "until", "end at this `time` or commit; unset means now")
	flags.StringSliceVarP(&c.filter.namespaces, "namespace", "n", nil, "show only these `namespaces`")
	flags.StringSliceVar(&c.filter.kinds, "kind", nil, "show only these `kinds`")
	flags.StringVarP(&c.format, "output", "o", "text", "`format`: text, or json for one object's change on each line")
	c.source.AddFlags(flags)
}

// addVersionFlag takes for a commit what is no time.
func addVersionFlag(flags *pflag.FlagSet, version *gitstore.Version, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		at, err := moment.Parse(text, time.Now())
		if text = strings.TrimSpace(text); err == nil && !shortHash.MatchString(text) {
			*version = gitstore.Version{At: at}
		} else if commitName.MatchString(text) {
			*version, err = gitstore.Version{Commit: text}, nil
		}
		return err
	})
}

var (
	commitName = regexp.MustCompile(`^([0-9a-f]{4,64}|[A-Za-z][\w./-]*)([~^]\d*)*$`)
	// shortHash is as the log prints one, such as 12d345d, which would also do for an age.
	shortHash = regexp.MustCompile(`^[0-9a-f]{7,}$`)
)

func (c *command) configure(flags *pflag.FlagSet) (err error) {
	source.Tidy(&c.filter.namespaces, &c.filter.kinds)
	if c.filter.objects, err = source.ParseObjectNames(flags.Args()); err != nil {
		return err
	}
	switch format := strings.ToLower(c.format); {
	case format != "text" && format != "json":
		return fmt.Errorf("--output is %q: use text or json", c.format)
	case !c.until.At.IsZero() && c.until.At.Before(c.since.At):
		return errors.New("--until is before --since")
	default:
		c.printer.asJSON = format == "json"
	}
	return c.source.Configure()
}

func (c *command) prepareDiff() (func(context.Context) error, error) {
	switch {
	case !c.live && c.since.IsTip():
		return nil, errors.New("give --since, or --live to compare with the cluster")
	case !c.live:
		return c.diff, nil
	case !c.until.IsTip():
		return nil, errors.New("--live takes the place of --until")
	}
	cluster, err := NewCluster(c.kube, "diff")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return c.diffLive(ctx, cluster) }, nil
}

// finish says so if there was nothing, which could otherwise be taken for a failure.
func (c *command) finish(err error) error {
	if err == nil && c.printer.count == 0 {
		c.printer.say("No changes")
	}
	return errors.Join(err, c.printer.err)
}
