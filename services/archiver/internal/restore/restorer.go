package restore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"filippo.io/age"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// concurrency and bytesInFlight both bound the requests at any moment.
	concurrency   = 16
	bytesInFlight = 4 << 20
	// raceAttempts is how often a write is made at once if another writer came first.
	raceAttempts = 4
	// crdPatience bounds the wait for the cluster to serve a restored CRD.
	crdPatience = time.Minute
)

var pause = backoff.Policy{First: 100 * time.Millisecond, Max: 2 * time.Second}

// restorer carries out a plan.
type restorer struct {
	cluster *cluster
	plan    *plan
	report  *report
	// home says that the cluster is the archive's own.
	home       bool
	existing   policy
	dryRun     bool
	identities []age.Identity
	// patience is how long to try again, after all else, what may yet pass.
	patience time.Duration

	outcomes outcomes
	absences absences
}

// outcomes holds what has become of each object so far, by its id in the cluster.
type outcomes struct {
	mu   sync.Mutex
	byID map[id]outcome
}

func (o *outcomes) get(object id) outcome {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byID[object]
}

func (o *outcomes) set(object id, result outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID == nil {
		o.byID = map[id]outcome{}
	}
	o.byID[object] = result
}

func (r *restorer) isInNewNamespace(it *item) bool {
	return r.outcomes.get(id{kind: namespaceKind, name: it.target.namespace}) == created
}

// failures holds the last error of each item that has one.
type failures map[*item]error

func (r *restorer) run(ctx context.Context) {
	r.report.total = len(r.plan.chosen)
	failed := r.pass(ctx, r.plan.chosen)
	if !r.dryRun {
		r.retry(ctx, failed)
		owned := slices.DeleteFunc(slices.Clone(r.plan.chosen), func(it *item) bool { return len(it.owners) == 0 || failed[it] != nil })
		maps.Copy(failed, each(ctx, owned, r.linkOwners))
	}
	if ctx.Err() != nil {
		return
	}
	for it, err := range failed {
		r.outcomes.set(it.target, failure)
		r.report.fail(it.String(), r.censor(it, err))
	}
	r.checkNeeds(ctx)
}

// pass restores the items in their order, and those of one rank at once.
func (r *restorer) pass(ctx context.Context, items []*item) failures {
	failed := failures{}
	for len(items) > 0 {
		size := slices.IndexFunc(items, func(it *item) bool { return it.rank != items[0].rank })
		if size < 0 {
			size = len(items)
		}
		maps.Copy(failed, each(ctx, items[:size], r.apply))
		if items[0].kind == crdKind && !r.dryRun {
			r.awaitCRDs(ctx, items[:size])
		}
		items = items[size:]
	}
	return failed
}

// retry gives every failure one more pass, as it may have lacked what came later.
// It goes on with those that may yet pass, such as behind a webhook that is starting.
func (r *restorer) retry(ctx context.Context, failed failures) {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	for attempt := 0; ctx.Err() == nil; attempt++ {
		pending := slices.DeleteFunc(slices.Clone(r.plan.chosen), func(it *item) bool {
			return failed[it] == nil || it.err != nil || (attempt > 0 && !r.mayPass(it, failed[it]))
		})
		if len(pending) == 0 {
			return
		}
		if attempt == 1 {
			r.report.say("waiting   up to %v for %d objects, such as %s: %.300v", r.patience, len(pending), pending[0], r.censor(pending[0], failed[pending[0]]))
		}
		if attempt > 0 && !backoff.Sleep(ctx, pause.Delay(attempt)) {
			return
		}
		_ = r.cluster.discover(ctx) // If it fails, so do the objects.
		again := r.pass(ctx, pending)
		for _, it := range pending {
			if err := again[it]; err == nil {
				delete(failed, it)
			} else if ctx.Err() == nil { // The deadline says less than the error before it.
				failed[it] = err
			}
		}
	}
}

func (r *restorer) mayPass(it *item, err error) bool {
	if errors.Is(err, errNotServed) {
		version, _ := schema.ParseGroupVersion(it.apiVersion) // A bad one has no API service.
		return r.outcomes.get(id{kind: apiServiceKind, name: version.Version + "." + version.Group}) != ""
	}
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || errors.Is(err, errDeleting) || lostRace(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || (isStatus && status.ErrStatus.Code >= http.StatusInternalServerError)
}

func lostRace(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }

// each does the items side by side.
func each(ctx context.Context, items []*item, do func(context.Context, *item) error) failures {
	var (
		mu      sync.Mutex
		failed  = failures{}
		running sync.WaitGroup
		room    = semaphore.NewWeighted(bytesInFlight)
	)
	fail := func(it *item, err error) {
		mu.Lock()
		defer mu.Unlock()
		failed[it] = err
	}
	for _, it := range items {
		weight := max(it.body.Len(), bytesInFlight/concurrency)
		if err := room.Acquire(ctx, weight); err != nil {
			fail(it, err)
			continue
		}
		running.Go(func() {
			defer room.Release(weight)
			err := do(ctx, it)
			// A new CRD's handler may lag behind discovery, and answer that it knows no such thing.
			for attempt := 1; attempt < raceAttempts && (lostRace(err) || apierrors.IsNotFound(err)) && backoff.Sleep(ctx, pause.Delay(attempt)); attempt++ {
				err = do(ctx, it)
			}
			if err != nil {
				fail(it, err)
			}
		})
	}
	running.Wait()
	return failed
}

// awaitCRDs returns when the cluster serves the kinds of those that were written, or in time without: their objects then fail.
func (r *restorer) awaitCRDs(ctx context.Context, crds []*item) {
	awaited := kinds{}
	for _, it := range crds {
		if crd, err := r.plan.open(it); err == nil && slices.Contains([]outcome{created, updated, unchanged}, r.outcomes.get(it.target)) {
			awaited.addCRD(crd)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, crdPatience)
	defer cancel()
	_ = pause.Retry(ctx, func(ctx context.Context) error {
		err := r.cluster.discover(ctx)
		for kind := range awaited {
			if _, served := r.cluster.served[kind]; !served {
				return fmt.Errorf("%s is not served", kind)
			}
		}
		return err
	}, func(error) {})
}

// censor keeps credentials out of an error, since the server may quote the request.
func (r *restorer) censor(it *item, err error) error {
	switch {
	case it.err != nil:
	case isSecret(it):
		secret, _ := r.plan.open(it) // Then that is the error, and nothing was sent.
		return without(credential.SecretValues(secret), err)
	case len(it.revealed) > 0:
		return without(it.revealed, err)
	}
	return err
}
