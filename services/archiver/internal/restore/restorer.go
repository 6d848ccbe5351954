package restore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/switchyard-k8s/switchyard/internal/backoff"
	"github.com/switchyard-k8s/switchyard/internal/manifest"
)

const (
	fieldManager = "switchyard-restore"
	concurrency  = 16
	attempts     = 4
	// crdPatience bounds the wait for the cluster to serve a restored CRD.
	crdPatience = time.Minute
)

var pause = backoff.Policy{First: 100 * time.Millisecond, Max: time.Second}

type restorer struct {
	cluster *cluster
	scope   scope
	dryRun  bool
	report  *report

	mu sync.Mutex
	// restored are the objects that the cluster has now.
	restored []*item
	// awaited are the kinds that restored CRDs define.
	awaited kinds
}

func (r *restorer) run(ctx context.Context, items []*item) error {
	if err := r.cluster.discover(ctx); err != nil {
		return err
	}
	chosen, err := r.scope.choose(items, r.cluster.served, r.report)
	if err != nil {
		return errors.Join(err, r.report.finish())
	}
	r.awaited = kinds{}
	for len(chosen) > 0 && ctx.Err() == nil {
		size := slices.IndexFunc(chosen, func(it *item) bool { return rank(it) != rank(chosen[0]) })
		if size < 0 {
			size = len(chosen)
		}
		r.each(ctx, chosen[:size], r.restore)
		if chosen[0].groupKind().String() == crdKind && !r.dryRun {
			r.awaitCRDs(ctx)
		}
		chosen = chosen[size:]
	}
	if !r.dryRun {
		r.each(ctx, r.restored, r.linkOwners)
	}
	return errors.Join(r.report.finish(), context.Cause(ctx))
}

// each tries again after what may pass: a lost race, or a server that is not ready.
func (r *restorer) each(ctx context.Context, items []*item, do func(context.Context, *item) error) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, it := range items {
		group.Go(func() error {
			err := do(ctx, it)
			for attempt := 1; attempt < attempts && mayPass(err) && backoff.Sleep(ctx, pause.Delay(attempt)); attempt++ {
				err = do(ctx, it)
			}
			if err != nil && ctx.Err() == nil {
				r.report.fail(it.String(), withoutValues(it, err))
			}
			return nil
		})
	}
	_ = group.Wait() // The report has the errors.
}

func mayPass(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err)
}

func (r *restorer) restore(ctx context.Context, it *item) error {
	if it.err != nil {
		return it.err
	}
	want := archived(it.object)
	client, err := r.cluster.clientFor(want, it.namespace())
	if _, defined := r.awaited.of(want); err != nil && r.dryRun && defined {
		r.report.done(it, created, diff(it, nil, want))
		return nil
	}
	if err != nil {
		return err
	}
	live, err := client.Get(ctx, it.name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		err = r.create(ctx, client, it, want)
	case it.supporting: // Whoever restores one namespace may not be allowed to look.
		return nil
	case err == nil:
		err = r.update(ctx, client, it, want, live)
	}
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.restored = append(r.restored, it); it.groupKind().String() == crdKind {
			r.awaited.addCRD(it.object)
		}
	}
	return err
}

// archived returns the object to send for one of the archive.
func archived(object manifest.Object) manifest.Object {
	object = runtime.DeepCopyJSON(object)
	// A file that someone saved from kubectl get is not clean yet, and one of ours has lost the source of this fact.
	chosen := manifest.String(object, "metadata", "annotations", manifest.NodePortsAnnotation)
	if manifest.Clean(object); chosen != "" {
		_ = unstructured.SetNestedField(object, chosen, "metadata", "annotations", manifest.NodePortsAnnotation)
	}
	portable(object)
	return object
}

// Strict validation turns a misspelled field into an error, where the server would drop it.
func (r *restorer) create(ctx context.Context, client dynamic.ResourceInterface, it *item, want manifest.Object) error {
	_, err := client.Create(ctx, &unstructured.Unstructured{Object: want},
		metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: r.dryRunOption()})
	switch {
	case r.dryRun && !isFaultOfObject(err):
		r.report.done(it, created, diff(it, nil, want))
	case err != nil:
		return err
	default:
		r.report.done(it, created, "")
	}
	return nil
}

// isFaultOfObject picks the errors of a dry run that count. Others may be for
// want of what the restore would have created before, such as the namespace.
func isFaultOfObject(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }

func (r *restorer) dryRunOption() []string {
	if r.dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// update compares portable forms, so what the cluster assigned stays as it is.
func (r *restorer) update(ctx context.Context, client dynamic.ResourceInterface, it *item, want manifest.Object, live *unstructured.Unstructured) error {
	if live.GetDeletionTimestamp() != nil {
		return errors.New("it is being deleted: restore it again when it is gone")
	}
	have := archived(live.Object)
	protect(live, have, want)
	patch := mergePatch(have, want)
	if len(patch) == 0 {
		r.report.done(it, unchanged, "")
		return nil
	}
	result, err := r.patch(ctx, client, live, patch)
	switch {
	case err == nil && reflect.DeepEqual(archived(result.Object), have): // It lacked only defaults.
		r.report.done(it, unchanged, "")
	case r.dryRun && !isFaultOfObject(err):
		r.report.done(it, updated, diff(it, have, want))
	case err != nil:
		return err
	default:
		r.report.done(it, updated, "")
	}
	return nil
}

// patch applies only to the version that was read.
func (r *restorer) patch(ctx context.Context, client dynamic.ResourceInterface, live *unstructured.Unstructured, patch manifest.Object) (*unstructured.Unstructured, error) {
	if err := unstructured.SetNestedField(patch, live.GetResourceVersion(), "metadata", "resourceVersion"); err != nil {
		return nil, err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, live.GetName(), types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: r.dryRunOption()})
}

// awaitCRDs returns when the cluster serves their kinds, or in time without: their objects then fail.
func (r *restorer) awaitCRDs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, crdPatience)
	defer cancel()
	_ = pause.Retry(ctx, func(ctx context.Context) error {
		err := r.cluster.discover(ctx)
		for kind := range r.awaited {
			if _, served := r.cluster.served[kind]; !served {
				return fmt.Errorf("%s is not served", kind)
			}
		}
		return err
	}, func(error) {})
}
