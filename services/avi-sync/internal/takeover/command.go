// Package takeover makes AKO's objects avi-sync's, and keeps their addresses.
//
// Each VIP is a unit. Its marks change last, so a run that is killed leaves work that the next one finds.
package takeover

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/settings"
)

const component = "switchyard-avi-takeover"

type command struct {
	settings.Settings
	kube           kube.Options
	apply, partial bool
	drain          time.Duration
	out            io.Writer
}

// Command returns the takeover command, which reports to out.
func Command(out io.Writer) app.Program {
	c := &command{out: out}
	return app.Program{
		Name: "avi-sync takeover", Tool: true, Flags: c.addFlags, Prepare: c.prepare, Hooks: app.Hooks{Configure: c.Load},
		Summary: "Prints how avi-sync would take over AKO's objects and keep their addresses, and with --apply does it. Give it avi-sync's own settings.",
	}
}

func (c *command) addFlags(flags *pflag.FlagSet) {
	c.AddFlags(flags)
	c.kube.AddFlags(flags)
	flags.BoolVar(&c.apply, "apply", false, "carry out the plan")
	flags.DurationVar(&c.drain, "drain", time.Minute, "how long requests may go on in AKO's pools before those are deleted")
	flags.BoolVar(&c.partial, "leave-unsupported", false, "go on although something is unsupported, and leave that as AKO made it")
}

func (c *command) prepare(context.Context, app.Process) (func(context.Context) error, error) {
	config, err := c.kube.Config(component)
	c.Client.Rate, c.Client.Observe = func() float64 { return c.Budget }, func(string, int, time.Duration) {}
	c.Client.GuardLogin = func(ctx context.Context, _ avi.Credentials, attempt func(context.Context) error) error {
		return attempt(ctx)
	}
	return func(ctx context.Context) error { return c.run(ctx, config, avi.NewClient(c.Client)) }, err
}

func (c *command) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format+"\n", args...) }

func (c *command) run(ctx context.Context, config *rest.Config, client *avi.Client) error {
	for _, warning := range c.Warnings {
		c.printf("warning: %s", warning)
	}
	objects, err := readCluster(ctx, config)
	if err != nil {
		return err
	}
	c.Model.Cluster = model.Cluster{Name: c.Model.Name, ID: objects.id, Adopt: c.Adoption.Allows(objects.id)}
	if c.Model.System, err = client.ReadSystem(ctx, c.Model.Site); err != nil {
		return err
	}
	held, err := readInventory(ctx, client, c.Model.Cluster)
	if err != nil {
		return err
	}
	v := newSurvey(ctx, &c.Model, objects, held, client)
	fronts, err := v.fronts()
	if err != nil {
		return err
	}
	routes, err := c.readRoutes(ctx, client)
	if err != nil {
		return err
	}
	unsupported := c.report(fronts, objects, routes)
	switch ako := objects.runningAKO(); {
	case len(fronts) == 0 && len(held.ours) == 0:
		return fmt.Errorf("the controller has no VIPs of AKO for a cluster named %q: see --cluster-name", c.Model.Name)
	case len(held.ours) == 0 && !v.isConfirmed():
		return fmt.Errorf("no Service or Ingress has an address of AKO's cluster %q, so that is another cluster", c.Model.Name)
	case unsupported > 0 && !c.partial:
		return fmt.Errorf("%d of the addresses cannot be taken over, and nothing was changed: mend them, or pass --leave-unsupported", unsupported)
	case !c.apply && ako != "":
		c.printf("Nothing was changed. Stop AKO (%s), and run this again with --apply.", ako)
	case !c.apply:
		c.printf("Nothing was changed. Run this again with --apply.")
	case ako != "":
		return fmt.Errorf("AKO is still running (%s), and nothing was changed: scale it to 0, without deleteConfig", ako)
	default:
		return c.carryOut(ctx, client, fronts, objects)
	}
	return nil
}

// report returns how many fronts are unsupported.
func (c *command) report(fronts []*front, objects *cluster, routes routeChange) (unsupported int) {
	for _, f := range fronts {
		switch {
		case len(f.problems) > 0:
			unsupported++
			c.printf("unsupported  %s", f)
		case !f.isUsed():
			c.printf("leave        %s", f)
			continue
		default:
			c.printf("adopt        %s", f)
		}
		for _, note := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.problems, f.changes)))) {
			c.printf("             - %s", note)
		}
	}
	if routes.count > 0 {
		c.printf("adopt        the static routes of VRF %s: %d", c.Model.VRF, routes.count)
	}
	for _, ingress := range objects.finalized() {
		c.printf("release      Ingress %s from AKO's finalizer", model.NameOfIngress(ingress))
	}
	return unsupported
}
