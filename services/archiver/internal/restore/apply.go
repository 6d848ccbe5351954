package restore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

const fieldManager = "switchyard-restore"

var errDeleting = errors.New("is being deleted")

// policy is what happens to an object that the cluster has already.
type policy string

const (
	// byOrigin updates it in the archive's own cluster, and keeps it in any other.
	byOrigin policy = ""
	keep     policy = "keep"
	update   policy = "update"
)

func (r *restorer) mayUpdate(it *item) bool {
	switch {
	case it.kind == accountKind && it.name == "default" && r.isInNewNamespace(it): // The cluster made it a moment ago.
		return true
	case it.supporting, it.remapped && it.namespace == "": // The original may depend on it as it is.
		return false
	case r.existing != byOrigin:
		return r.existing == update
	case it.kind == crdKind: // An older schema hides the newer fields of all its objects.
		return r.home && r.plan.selection.singlesOut(it)
	}
	return r.home
}

// write is one object on its way to the cluster.
type write struct {
	*item
	client dynamic.ResourceInterface
	info   kindInfo
	want   manifest.Object
	// archived is want as the archive has it, with its credentials concealed, or nil if it has none.
	archived manifest.Object
	// retained says that want's reclaim policy is not the archive's.
	retained bool
}

// apply brings one object into the cluster.
func (r *restorer) apply(ctx context.Context, it *item) (err error) {
	if it.err != nil {
		return it.err
	}
	// What such a holder still has would pass for restored, and then go.
	for _, holder := range []id{{kind: namespaceKind, name: it.target.namespace}, it.definition} {
		if r.outcomes.get(holder) == deleting {
			return fmt.Errorf("%s %w", holder, errDeleting)
		}
	}
	w := write{item: it}
	if w.want, err = r.plan.open(it); err != nil {
		return err
	}
	w.client, w.info, err = r.cluster.clientFor(it)
	awaited := err != nil && r.dryRun && slices.Contains([]outcome{created, updated}, r.outcomes.get(it.definition))
	if awaited {
		w.info, _ = r.plan.kinds.of(w.want)
	} else if err != nil {
		return err
	}
	if portable(w.want); w.info.statusSubresource {
		delete(w.want, "status")
	}
	if w.retained = !r.home && reclaims(w.want); w.retained {
		retain(w.want)
	}
	if it.conceals {
		w.archived = runtime.DeepCopyJSON(w.want)
	}
	if !awaited {
		return r.createOrUpdate(ctx, w)
	}
	if err = r.reveal(w, nil); err == nil {
		r.done(w, created, nil)
	}
	return err
}

// reveal fails unless it can replace every placeholder, so that none is ever written. live may be nil.
func (r *restorer) reveal(w write, live manifest.Object) error {
	if !w.conceals {
		return nil
	}
	revealed := credential.Reveal(w.want, live, r.identities)
	w.revealed = revealed.Values
	if len(revealed.Kept) > 0 && r.mayUpdate(w.item) {
		r.report.note(w.String(), "it keeps its live value in %s, as the archive's is withheld or cannot be decrypted", strings.Join(revealed.Kept, ", "))
	}
	return revealed.Err()
}

func (r *restorer) createOrUpdate(ctx context.Context, w write) error {
	// Where objects are missing, looking first would double the requests.
	var refusal error
	switch {
	case w.kind == claimKind, w.kind == serviceKind, w.conceals:
	case r.isInNewNamespace(w.item):
		if err := r.create(ctx, w); !apierrors.IsAlreadyExists(err) {
			return err
		}
	case !r.dryRun && r.absences.suggestMissing(w.target):
		// Any refusal needs a look: a quota or a webhook answers before the server finds that the object exists.
		if refusal = r.create(ctx, w); refusal == nil {
			return nil
		}
	}
	live, err := w.client.Get(ctx, w.target.name, metav1.GetOptions{})
	r.absences.note(w.target, apierrors.IsNotFound(err))
	switch {
	case apierrors.IsNotFound(err) && refusal != nil:
		return refusal
	case apierrors.IsNotFound(err):
		return r.create(ctx, w)
	case apierrors.IsForbidden(err) && w.supporting: // Whoever restores one namespace may not be allowed to look.
		return nil
	case err != nil:
		return err
	case live.GetDeletionTimestamp() != nil:
		r.outcomes.set(w.target, deleting)
		return fmt.Errorf("it %w", errDeleting)
	case w.file == "": // The archive has nothing to compare it with.
		r.done(w, unchanged, nil)
		return nil
	}
	return r.update(ctx, w, live)
}

func (r *restorer) create(ctx context.Context, w write) error {
	if err := r.reveal(w, nil); err != nil {
		return err
	}
	if volume := manifest.String(w.want, "spec", "volumeName"); w.kind == claimKind && volume != "" {
		if err := r.offerVolume(ctx, w.item, volume); err != nil {
			return err
		}
	}
	send := func() error { return r.cluster.create(ctx, w.info, w.target.namespace, w.want, r.dryRun) }
	err := send()
	chosen, refusal := chosenClusterIP(w.want), refusedAddress(err)
	if chosen != "" && refusal != "" {
		setClusterIPs(w.want, nil)
		if err = send(); err == nil {
			r.report.note(w.String(), "it gets another cluster IP than the chosen %s: %s", chosen, refusal)
		}
	}
	if err != nil && (!r.dryRun || isFaultOfObject(err) || apierrors.IsAlreadyExists(err)) {
		return err
	}
	if reclaims(w.want) {
		r.report.note(w.String(), "check that its storage is still there, as that may have been deleted with it")
	}
	r.done(w, created, nil)
	return nil
}

// isFaultOfObject picks the errors of a dry run that count. Others may be for
// want of what the restore would have created before, such as the namespace.
func isFaultOfObject(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// update compares portable forms, so what the cluster assigned stays as it is.
func (r *restorer) update(ctx context.Context, w write, live *unstructured.Unstructured) error {
	// A file without a status may be from before that was archived, so the live one stays.
	_, withStatus := w.want["status"]
	have, mayUpdate := portableCopy(live, withStatus), r.mayUpdate(w.item)
	if err := r.reveal(w, have); err != nil && mayUpdate {
		return err
	} else if err != nil {
		w.owners = nil
		r.done(w, kept, have)
		return nil
	}
	if chosen, got := chosenClusterIP(w.want), manifest.String(live.Object, "spec", "clusterIP"); chosen != "" && chosen != got {
		r.report.note(w.String(), "it keeps the cluster IP %s: to get the chosen %s, delete it and restore it", got, chosen)
	}
	// Someone has protected it since, and a released volume would be destroyed at once.
	if mayUpdate && reclaims(w.want) && !reclaims(have) {
		copyField(have, w.want, reclaimFields[w.kind])
		r.report.note(w.String(), "it keeps its policy Retain, as the archive's could destroy its storage")
	}
	protect(live, have, w.want)
	result := unchanged
	if patch := mergePatch(have, w.want); len(patch) > 0 {
		// Only the server can tell whether the file merely lacks defaults.
		patched, err := r.patch(ctx, w.client, live, patch, r.dryRun || !mayUpdate)
		switch {
		case err == nil && reflect.DeepEqual(portableCopy(patched, withStatus), have):
		case !mayUpdate:
			result = kept
		case err == nil, r.dryRun && !isFaultOfObject(err):
			result = updated
		default:
			return err
		}
	}
	// An earlier restore may have made it, and have been stopped before the end.
	isOurs := slices.ContainsFunc(live.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool { return m.Manager == fieldManager })
	if !mayUpdate && !isOurs {
		w.owners = nil
	}
	r.done(w, result, have)
	return nil
}

// patch applies only to the version that was read.
func (r *restorer) patch(ctx context.Context, client dynamic.ResourceInterface, live *unstructured.Unstructured, patch manifest.Object, dryRun bool) (*unstructured.Unstructured, error) {
	if err := unstructured.SetNestedField(patch, live.GetResourceVersion(), "metadata", "resourceVersion"); err != nil {
		return nil, err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, live.GetName(), types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRunOption(dryRun)})
}

// done records an outcome. have is the object as the cluster had it, if at all.
func (r *restorer) done(w write, result outcome, have manifest.Object) {
	r.outcomes.set(w.target, result)
	written, change := result == created || result == updated, ""
	if written && w.retained {
		r.report.note(w.String(), "its policy is Retain here, so that deleting it cannot destroy the original's storage")
	}
	if written && r.dryRun {
		change = diff(w.item, have, w.want, w.archived)
	}
	if result != unchanged || !w.supporting {
		r.report.done(w.item, result, change)
	}
}
