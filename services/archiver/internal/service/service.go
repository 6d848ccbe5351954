// Package service is the archiver as a Switchyard service.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/katafygio"
)

const (
	// never is a wait that only the end of the run cuts short.
	never = 100 * 365 * 24 * time.Hour
	// commandsPerBatch allows a batch that many git commands at their deadline.
	commandsPerBatch = 3
	// filesPerBatch keeps the cursors moving, and the list of our files current, while many plain files are written.
	filesPerBatch = 256
	// filesPerCommit lets a large cluster's first archive proceed in steps that each end well within a command's time.
	filesPerCommit = 25_000
)

const summary = `Keeps every watched object as a YAML file in git. Its commands restore, undelete, log, diff and
verify read that archive, and each has its own --help.
With --standalone it takes katafygio's place, and its flags, KF_ variables and config file.`

type options struct {
	katafygio   katafygio.Compatibility
	git         gitstore.Options
	filter      filterOptions
	credentials credentialOptions
	encryption  sops.Options
	adoption    kube.Adoption

	author, layout                   string
	noGit, dumpOnly, allowMassDelete bool
	commitInterval                   time.Duration
	resyncSeconds                    uint32
	standalone                       bool
}

// New returns the archiver.
func New() reconcile.Service {
	o := &options{}
	return reconcile.Service{
		Name: "archiver", Summary: summary, Flags: o.addFlags, Setup: o.setup,
		Hooks: reconcile.Hooks{Configure: o.configure, LogOutput: o.katafygio.LogOutput, LivenessAlias: katafygio.HealthPath, Standalone: o.selection},
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	o.git.AddFlags(flags)
	flags.StringVar(&o.author, "git-author", "Switchyard archiver <archiver@localhost>", "`name` and address on the commits")
	flags.DurationVar(&o.commitInterval, "commit-interval", 10*time.Second, "how long a change waits for others to share its commit")
	flags.BoolVarP(&o.noGit, "no-git", "n", false, "keep plain files, with no history")
	flags.BoolVarP(&o.dumpOnly, "dump-only", "m", false, "with --standalone: archive everything once and exit")
	flags.StringVar(&o.layout, "layout", string(archive.Auto), "`name` of the file layout: switchyard, katafygio, or auto to continue what is there")
	o.filter.addFlags(flags)
	flags.Uint32VarP(&o.resyncSeconds, "resync-interval", "i", 900, "`seconds` between sweeps, which repair edits and remove stale files; 0 sweeps only at the start")
	flags.BoolVar(&o.allowMassDelete, "allow-mass-delete", false, "let a sweep remove more than a quarter of the archive")
	o.adoption.AddFlag(flags, "take over another cluster's archive")
	o.encryption.AddFlags(flags)
	o.credentials.addFlags(flags)
	o.katafygio.AddFlags(flags)
}

func (o *options) configure(flags *pflag.FlagSet) error {
	if err := o.katafygio.Configure(flags); err != nil {
		return err
	}
	o.standalone, _ = flags.GetBool("standalone")
	switch o.layout = strings.ToLower(o.layout); {
	case o.dumpOnly && !o.standalone:
		return errors.New("--dump-only needs --standalone")
	case o.encryption.Enabled() && !o.standalone:
		return errors.New("--age-recipients needs --standalone: otherwise give it to the watcher, which encrypts")
	case o.commitInterval < 0:
		return fmt.Errorf("--commit-interval is %v: it must not be negative", o.commitInterval)
	case !slices.Contains([]archive.Layout{archive.Auto, archive.Switchyard, archive.Katafygio}, archive.Layout(o.layout)):
		return fmt.Errorf("--layout is %q: use auto, switchyard or katafygio", o.layout)
	case strings.TrimSpace(o.git.Dir) == "":
		return errors.New("--local-dir is empty")
	}
	return nil
}

// live is the origin of a running service.
type live struct {
	*reconcile.Runtime
	*reconcile.Source[manifest.Object]
}

func (o *options) setup(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	from := live{runtime, reconcile.Watch[manifest.Object](runtime, event.AllResources)}
	runtime.GoAlways(func(context.Context) {
		for _, notice := range o.notices() {
			runtime.Logger().Warn(notice)
		}
	})
	if o.dumpOnly {
		return nil, o.declareDump(runtime)
	}
	a, err := o.newArchiver(runtime, from)
	if err != nil {
		return nil, err
	}
	a.omissions.isEditor = func() bool {
		_, owned := runtime.OwnedSince(editorKey)
		return owned || o.standalone
	}
	// Shared keeps the pushes of all replicas together at one an interval.
	batch := reconcile.Batch{Finish: a.finish, Wait: o.commitInterval, Shared: true, MaxKeys: filesPerCommit, Timeout: commandsPerBatch * o.git.Timeout}
	if o.noGit {
		batch.Wait, batch.MaxKeys = 0, filesPerBatch
	} else {
		from.KeepWrites()
		a.authors.identify = runtime.Identify
		runtime.Go(func(ctx context.Context) { a.authors.follow(ctx, o.commitInterval, runtime.Notice) })
	}
	a.declareReport(runtime)
	runtime.Batch(batch)
	runtime.Sweep(reconcile.Sweep{List: a.list, Period: cmp.Or(time.Duration(o.resyncSeconds)*time.Second, never), AllowMassDelete: o.allowMassDelete})
	runtime.ReadyWhen("archive", a.lastFailure)
	runtime.ReadyWhen("omissions", a.omissions.lastFailure)
	runtime.Go(func(ctx context.Context) { a.omissions.follow(ctx, o.commitInterval, runtime.SweepSoon) })
	// Only after fetching can the batch tell whether a file is right.
	return reconcile.Func(func(context.Context, reconcile.Key) error { return reconcile.ErrBatched }), nil
}

func (o *options) newArchiver(runtime *reconcile.Runtime, from origin) (a *archiver, err error) {
	a = &archiver{
		origin: from, log: runtime.Logger(), dryRun: runtime.DryRun(), quiet: o.dumpOnly,
		settings: archive.Settings{Adoption: o.adoption, Layout: archive.Layout(o.layout)},
		metrics:  newMetrics(runtime.Metrics()), refused: map[reconcile.Key]bool{},
	}
	if a.filter, err = o.filter.compile(); err != nil {
		return nil, err
	}
	if a.store, err = o.openStore(runtime); err != nil {
		return nil, err
	}
	if a.renderer, err = o.newRenderer(from); err != nil {
		return nil, err
	}
	a.awaitsNames = len(a.filter.kinds) > 0 && !o.standalone
	a.omissions = &omissions{origin: from, surveyor: &surveyor{filter: a.filter, standalone: o.standalone, final: o.dumpOnly}}
	if !o.noGit {
		a.checkout = store.Directory(o.git.Dir)
	}
	return a, nil
}

func (o *options) newRenderer(from origin) (r renderer, err error) {
	if r.rules, err = o.credentials.compile(); err != nil {
		return r, err
	}
	r.encryption = func() (*event.Encryption, bool) {
		catalog := from.Catalog()
		if catalog.Coverage == nil {
			return nil, false
		}
		return catalog.Coverage.Encryption, true
	}
	return r, nil
}

// notices are what the operator should know before anything is archived.
func (o *options) notices() []string {
	notices := o.katafygio.Warnings
	switch {
	case !o.standalone:
		notices = append(notices, "Secrets are left out unless the watcher has --age-recipients")
	case !o.encryption.Enabled():
		notices = append(notices, "Secrets are left out: give --age-recipients and --hmac-key-file to archive them encrypted")
	}
	return notices
}

func (o *options) openStore(runtime *reconcile.Runtime) (store.Store, error) {
	dryRun, kept := runtime.DryRun(), store.Store(store.Directory(o.git.Dir))
	// A dry run reads the remote into a directory of its own, or else the files as they are.
	if !o.noGit && (!dryRun || o.git.URL != "") {
		options := o.git
		if dryRun {
			options.Dir = filepath.Join(os.TempDir(), "switchyard-dry-run-"+rand.Text())
			runtime.GoAlways(func(ctx context.Context) {
				<-ctx.Done()
				_ = os.RemoveAll(options.Dir)
			})
		}
		repository, err := gitstore.New(options, o.author, runtime.Logger())
		if err != nil {
			return nil, err
		}
		repository.IsGenerated = archive.LooksGenerated
		repository.OnReset, repository.NoPush, kept = runtime.SweepSoon, dryRun, repository
	}
	if dryRun {
		kept = store.DryRun{Store: kept}
	}
	return kept, nil
}

// selection leaves --filter to the archiver: under a selector the
// watcher could not tell what was deleted between two runs.
func (o *options) selection() reconcile.Selection {
	selection := reconcile.Selection{ExcludeResources: o.filter.kinds, AgeRecipients: o.encryption.Recipients, HMACKeyFile: o.encryption.HMACKeyFile}
	if strings.TrimSpace(o.filter.namespace) != "" {
		selection.Namespaces, selection.NamespacedOnly = []string{o.filter.namespace}, true
	}
	return selection
}
