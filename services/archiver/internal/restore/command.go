// Package restore applies an archive to a cluster.
//
// A restore loads the archive's objects into a spool, makes a plan of them from
// the scope alone, and then applies the plan in passes until nothing more can succeed.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

const (
	restoreSummary = `Applies an archive to a cluster, in dependency order. It creates what is missing, and deletes no object.
In the archive's own cluster it puts back what differs, and in another it keeps what is there.
It reads --git-url if that is given, and otherwise the files in --local-dir.`
	undeleteSummary = `Brings back an object as it was just before its deletion began: a namespace with all that was in it,
and a CRD with its objects. It keeps what has been created since.`
)

type command struct {
	options
	out    io.Writer
	report *report
}

// Program returns the restore command, which reports to out.
func Program(out io.Writer) app.Program {
	return (&command{out: out}).program("archiver restore", "[KIND/NAME...]", restoreSummary)
}

// UndeleteProgram returns the undelete command, which reports to out.
func UndeleteProgram(out io.Writer) app.Program {
	return (&command{out: out, options: options{undelete: true}}).program("archiver undelete", "KIND/NAME", undeleteSummary)
}

func (c *command) program(name, arguments, summary string) app.Program {
	return app.Program{Name: name, Arguments: arguments, Summary: summary, Tool: true, Flags: c.addFlags, Hooks: app.Hooks{Configure: c.configure}, Prepare: c.prepare}
}

func (c *command) prepare(context.Context, app.Process) (func(context.Context) error, error) {
	config, err := c.kube.Config("restore")
	if err != nil {
		return nil, err
	}
	target, err := newCluster(config)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	c.report = newReport(c.out, c.dryRun)
	return func(ctx context.Context) error { return c.run(ctx, target) }, nil
}

func (c *command) run(ctx context.Context, target *cluster) error {
	if err := target.discover(ctx); err != nil {
		return err
	}
	defer c.report.bar.Clear()
	spool, err := newObjects()
	if err != nil {
		return err
	}
	defer spool.Close()
	archived, err := c.load(ctx, target, spool)
	if err != nil {
		return err
	}
	r := &restorer{cluster: target, report: c.report, existing: c.existing, dryRun: c.dryRun, patience: c.patience, identities: c.source.Identities}
	if r.plan, err = newPlan(archived, c.scope, c.mapping, c.report); err != nil {
		return errors.Join(err, c.report.finish(c.report.totals()))
	}
	var relation string
	switch r.home, relation = archived.origin.isHome(ctx, target); {
	case c.existing == update, c.existing == byOrigin && r.home:
		c.report.say("%s. Objects that differ are put back.", relation)
	default:
		c.report.say("%s. Objects that exist are kept; --existing update changes them.", relation)
	}
	r.run(ctx)
	return errors.Join(c.report.finish(c.report.totals()), context.Cause(ctx))
}

func (c *command) load(ctx context.Context, target *cluster, spool objects) (archived *contents, err error) {
	version := c.version
	if c.undelete {
		version.Search = func(history *gitstore.History) (string, error) {
			found, err := deletionSearch{history, target, c.scope.objects[0], c.scope.namespaces}.find(ctx)
			if err == nil {
				c.scope = found.scope(c.scope)
			}
			return found.commit, err
		}
	}
	err = c.source.Read(ctx, version, func(state source.State) (err error) {
		if len(state.Edited) > 0 {
			c.report.say("Note: %d files, such as %q, differ from the last commit; --commit HEAD restores that instead", len(state.Edited), state.Edited[0])
		}
		c.report.say("Restoring %s to %s", state.Description, target.host)
		archived, err = loader{c.source.Identities, c.mapping, c.includeStale, c.report}.load(ctx, state, target.served, spool)
		return err
	})
	return archived, err
}
