package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

// catalogDelay is the wait for the watcher to say what a new resource is called.
const catalogDelay = 3 * time.Second

const (
	crds       event.Resource = "customresourcedefinitions.apiextensions.k8s.io"
	namespaces event.Resource = "namespaces"
	secrets    event.Resource = "secrets"
)

// origin is where the archiver learns of the cluster: the stream, or a dump's lists.
type origin interface {
	ClusterID() string
	Catalog() event.Catalog
	// FreshCatalog fails unless the catalog can be believed now.
	FreshCatalog(context.Context) (event.Catalog, error)
	GetWithWrites(reconcile.Key) (reconcile.Object[manifest.Object], []event.Write, error)
}

type archiver struct {
	origin origin
	log    *zap.Logger
	dryRun bool
	store  store.Store
	// checkout has the files beside the commits, or is "" without git.
	checkout  store.Directory
	filter    filter
	renderer  renderer
	settings  archive.Settings
	metrics   metrics
	omissions *omissions
	authors   authors
	// quiet leaves reporting to the dump's summary.
	quiet bool
	// awaitsNames says that --exclude-kind is ours to apply, which takes the catalog.
	awaitsNames bool

	failure     atomic.Pointer[error]
	lastCommit  atomic.Pointer[time.Time]
	secretsOnce sync.Once
	tally       tally
	churn       churn
	// refused holds the keys whose files the remote last refused. One batch runs at a time.
	refused map[reconcile.Key]bool
}

type metrics struct {
	changes     *prometheus.CounterVec
	lastSuccess prometheus.Gauge
}

var changeLabels = map[archive.Verb]string{archive.Added: "added", archive.Updated: "updated", archive.Deleted: "deleted"}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	m := metrics{
		changes: factory.NewCounterVec(prometheus.CounterOpts{Name: "switchyard_archiver_files_total", Help: "Files changed in the archive."}, []string{"change"}),
		lastSuccess: factory.NewGauge(prometheus.GaugeOpts{
			Name: "switchyard_archiver_last_success_timestamp_seconds", Help: "When the archive was last read or written without error.",
		}),
	}
	for _, label := range changeLabels {
		m.changes.WithLabelValues(label)
	}
	return m
}

// write reads each object after the store has fetched, so that a slow batch
// cannot put an older state on top of another replica's newer one.
func (a *archiver) write(ctx context.Context, keys []reconcile.Key) (failures reconcile.KeyErrors, err error) {
	var (
		states    map[reconcile.Key]fileState
		committed func()
	)
	err = a.update(ctx, func(files *archive.Archive, tried verdicts) (err error) {
		failures, states = reconcile.KeyErrors{}, map[reconcile.Key]fileState{}
		writes := map[reconcile.Key][]event.Write{}
		for _, key := range keys {
			if err := ctx.Err(); err != nil {
				return err
			}
			state := none
			object, ofObject, err := a.origin.GetWithWrites(key)
			if len(ofObject) > 0 {
				writes[key] = ofObject
			}
			// An object that took the name outside the watcher's selector has no file. But in a namespace
			// that it leaves out, nothing corrects a tombstone that an old store has brought back.
			if object.Deleted && a.origin.Catalog().Resources[key.Resource].Scope.Includes(key.Namespace) {
				object.State = reconcile.Absent
			}
			if err == nil && object.State != reconcile.Unknown {
				state, err = a.apply(files, object)
			}
			a.tally.handled.Add(1)
			if a.judge(tried, object, state, err); err != nil {
				failures[key] = err
			} else {
				states[key] = state
			}
		}
		committed, err = a.authors.credit(ctx, files, writes)
		return err
	})
	if err != nil {
		return failures, err
	}
	committed()
	for key, state := range states {
		if state.tell(reconcile.About(ctx, key)); state == whole || state == partial {
			a.tally.kept.Add(1)
		}
	}
	return failures, nil
}

func (a *archiver) apply(files *archive.Archive, object reconcile.Object[manifest.Object]) (fileState, error) {
	key := object.Key
	resource, described := a.origin.Catalog().Resources[key.Resource]
	kind := resource.Kind
	if object.Value != nil {
		kind = cmp.Or(manifest.String(*object.Value, "kind"), kind)
	}
	switch {
	case object.State == reconcile.Absent:
		return none, a.remove(files, key, kind, object.Value)
	case !described && a.awaitsNames:
		return none, reconcile.After(catalogDelay)
	case a.filter.excludesKey(key, kind, resource.Names):
		return excluded, nil
	case !a.filter.admits(key, *object.Value):
		if held := files.Object(key, kind); held != nil && a.filter.admits(key, held) {
			return stale, nil
		}
		if (omission.Subject{Key: key, Labels: manifest.Labels(*object.Value)}).IsDerived() {
			return derived, nil
		}
		return excluded, nil
	}
	content, withheld, err := a.renderer.render(key, *object.Value, func() []byte { return files.Content(key, kind) })
	switch {
	case err != nil:
		return none, err
	case len(content) == 0:
		return unencrypted, nil
	case withheld:
		return partial, files.Put(key, kind, content)
	}
	return whole, files.Put(key, kind, content)
}

// remove takes the object's last state, or nil.
func (a *archiver) remove(files *archive.Archive, key reconcile.Key, kind string, last *manifest.Object) error {
	// The watcher knows nothing of a resource whose CRD went while it had no stream.
	if _, known := a.origin.Catalog().Resources[event.Resource(key.Name)]; key.Resource == crds && !known {
		if err := files.DeleteDefinedBy(key); err != nil {
			return err
		}
	}
	if last != nil && (key.Resource == namespaces || key.Resource == crds) {
		files.NoteDeletion(key, manifest.String(*last, "metadata", "deletionTimestamp"))
	}
	return files.Delete(key, kind)
}

// judge notes whether an object that was to have a file is left without a current one.
func (a *archiver) judge(tried verdicts, object reconcile.Object[manifest.Object], state fileState, err error) {
	key := object.Key
	resource := a.origin.Catalog().Resources[key.Resource]
	switch {
	case reconcile.ResultOf(err).Requeue, err == nil && object.State == reconcile.Unknown && object.Value == nil: // Nothing new is known.
	case object.TooLarge && !a.filter.excludesKey(key, resource.Kind, resource.Names):
		tried[key] = omission.Cause{Reason: omission.TooLarge, Message: "objects that exceed the broker's max_payload, so their files are missing or old"}
	case state == stale:
		tried[key] = omission.Cause{Reason: omission.Stale, Message: "objects that have changed so that they are excluded, so their files are old"}
	case err != nil && object.State != reconcile.Absent:
		tried[key] = omission.Cause{Reason: omission.Unwritten, Message: "objects whose files could not be written (" + rootCause(err).Error() + ")"}
	case state == partial:
		tried[key] = omission.Cause{Reason: omission.Withheld, Message: "credentials in these objects, which are archived only encrypted, with --age-recipients"}
	default:
		tried[key] = omission.Cause{}
	}
}

// rootCause leaves out what differs between attempts, such as a temporary file's name.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// list returns what the archive holds of the resources that the watcher knows.
func (a *archiver) list(ctx context.Context) (keys []reconcile.Key, err error) {
	kinds := map[event.Resource]string{}
	for name, resource := range a.origin.Catalog().Resources {
		kinds[name] = resource.Kind
	}
	err = a.update(ctx, func(files *archive.Archive, _ verdicts) (err error) {
		a.secretsOnce.Do(func() {
			if count, _ := files.ClearSecrets(); count > 0 && kinds[secrets] == "" {
				a.log.Warn("The archive holds Secrets in clear from katafygio, which are no longer updated", zap.Int("files", count))
			}
		})
		keys, err = files.Keys(kinds)
		return err
	})
	// An object that has no file may have been deleted unseen too.
	return append(keys, a.omissions.objects()...), err
}

// update is the one way to the store, and records how it went. The list of
// omissions is brought up to date in the same commit.
func (a *archiver) update(ctx context.Context, edit func(*archive.Archive, verdicts) error) error {
	settings := a.settings
	settings.ClusterID = a.origin.ClusterID()
	var (
		changes []archive.Change
		listed  listing
	)
	err := a.store.Update(ctx, func(tree store.Tree) (string, error) {
		if a.checkout != "" {
			uncommitted, err := a.checkout.Open(ctx)
			if err != nil {
				return "", err
			}
			defer func() { _ = uncommitted.Close() }()
			settings.Uncommitted = uncommitted
		}
		files, err := archive.Open(tree, settings)
		if err != nil {
			return "", err
		}
		tried := verdicts{}
		if err := edit(files, tried); err != nil {
			_, _ = files.Finish() // Plain files that were written stay, and should be known as ours.
			return "", err
		}
		changes, listed = files.Changes, a.omissions.record(ctx, files, tried)
		return files.Finish()
	})
	if !errors.Is(ctx.Err(), context.Canceled) {
		a.failure.Store(&err)
	}
	if err == nil {
		a.omissions.last.Store(&listed)
		a.metrics.lastSuccess.SetToCurrentTime()
		a.report(changes)
	}
	return err
}

func (a *archiver) report(changes []archive.Change) {
	a.tally.add(changes)
	for _, key := range a.churn.observe(changes) {
		a.log.Warn("An object changes in nearly every commit: if it only holds status, leave it out with --exclude-object", zap.Stringer("object", key))
	}
	if a.dryRun {
		for _, change := range changes {
			a.log.Info("Would change the archive", zap.Stringer("change", change))
		}
		return
	}
	var fields []zap.Field
	for verb, count := range archive.Count(changes) {
		a.metrics.changes.WithLabelValues(changeLabels[verb]).Add(float64(count))
		fields = append(fields, zap.Int(changeLabels[verb], count))
	}
	if len(changes) > 0 {
		a.lastCommit.Store(new(time.Now()))
	}
	if len(changes) > 0 && !a.quiet {
		a.log.Info("Archived", fields...)
	}
}

// lastFailure costs the remote nothing: whatever failed is being retried, and clears it.
func (a *archiver) lastFailure(context.Context) error {
	if err := a.failure.Load(); err != nil {
		return *err
	}
	return nil
}
