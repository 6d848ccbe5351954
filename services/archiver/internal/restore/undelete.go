package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

// removalGap is the longest pause between the commits of one deletion, where nothing says when it began.
const removalGap = time.Minute

// deletionSearch finds the last commit that has an object whole, with all that it holds.
type deletionSearch struct {
	history *gitstore.History
	cluster *cluster
	wanted  source.ObjectName
	// namespaces are where to look. Unset, it is everywhere.
	namespaces []string
}

// deletion is what the search found.
type deletion struct {
	object manifest.Object
	commit string
	// since is when it began, if the archive says.
	since time.Time
}

func (s deletionSearch) find(ctx context.Context) (deletion, error) {
	d, err := s.findObject(ctx)
	if err != nil {
		return d, err
	}
	// Replicas commit in no order, so what it held may have gone from the archive before it did.
	switch object := idOf(d.object); {
	case object.kind == namespaceKind && d.since.IsZero():
		d.commit, err = s.beforeEmptying(ctx, d.commit, object.name)
	case object.kind == namespaceKind:
		d.commit, err = s.beforeRemovals(ctx, d, layout.GlobsOfNamespace(object.name))
	case object.kind == crdKind && !d.since.IsZero():
		// Its objects go at once, so times in whole seconds need room. A namespace's controller waits that long by itself.
		d.since = d.since.Add(-5 * time.Second)
		d.commit, err = s.beforeRemovals(ctx, d, layout.GlobsOfResource(event.Resource(object.name), manifest.String(d.object, "spec", "names", "kind")))
	}
	return d, err
}

// findObject returns the newest deletion of the object's own file.
func (s deletionSearch) findObject(ctx context.Context) (deletion, error) {
	seen := map[string]bool{}
	for revision, err := range s.history.Log(ctx, s.history.Tip, layout.GlobsOfName(s.wanted.Name)...) {
		if err != nil {
			return deletion{}, err
		}
		for _, change := range revision.Changes {
			before, beforeErr := s.read(change.Before)
			after, afterErr := s.read(change.After)
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return deletion{}, err
			}
			switch {
			case s.isWhole(after, change.Path) && !seen[change.Path] && s.hasLeft(ctx, after): // The archiver has yet to see it.
				return deletion{object: after, commit: s.history.Tip}, nil
			case s.isWhole(before, change.Path) && (change.After == "" || isDeleting(after)):
				return deletion{before, revision.Parent, beganAt(before, after, revision.Message)}, nil
			}
			seen[change.Path] = true
		}
	}
	return deletion{}, fmt.Errorf("the archive has no deletion of %q", s.wanted)
}

func beganAt(before, after manifest.Object, message string) time.Time {
	if since, err := time.Parse(time.RFC3339, manifest.Annotation(after, manifest.DeletingAnnotation)); err == nil {
		return since
	}
	key := event.Key{Resource: "namespaces", Name: idOf(before).name}
	if kindOf(before) == crdKind {
		key.Resource = "customresourcedefinitions.apiextensions.k8s.io"
	}
	return archive.DeletingSince(message, key)
}

// read returns nil for a blob that is missing or holds no object.
func (s deletionSearch) read(blob string) (object manifest.Object, err error) {
	if blob == "" {
		return nil, nil
	}
	content, err := s.history.Blob(blob)
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		return nil, err
	}
	if object = document.Only(content, nil).Object; object != nil {
		manifest.CleanFile(object)
	}
	return object, nil
}

func isDeleting(object manifest.Object) bool {
	return manifest.Annotation(object, manifest.DeletingAnnotation) != ""
}

// isWhole reports whether it is the wanted object, and not being deleted.
func (s deletionSearch) isWhole(object manifest.Object, path string) bool {
	found := idOf(object)
	// If its CRD is gone too, only the path knows its plural.
	isOfKind := s.cluster.served.isCalled(manifest.String(object, "apiVersion"), found.groupKind(), s.wanted.Kind) ||
		strings.Contains(path, "/"+s.wanted.Kind+"/") || strings.Contains(path, "/"+s.wanted.Kind+".")
	return found.name == s.wanted.Name && isOfKind && !isDeleting(object) &&
		(found.namespace == "" || len(s.namespaces) == 0 || slices.Contains(s.namespaces, found.namespace))
}

func (s deletionSearch) hasLeft(ctx context.Context, object manifest.Object) bool {
	live, err := s.cluster.get(ctx, idOf(object))
	return isAbsent(err) || (err == nil && live.GetDeletionTimestamp() != nil)
}

// beforeRemovals goes back to before any of the files was lost to the deletion.
func (s deletionSearch) beforeRemovals(ctx context.Context, d deletion, globs []string) (string, error) {
	for revision, err := range s.history.Log(ctx, d.commit, globs...) {
		if err != nil || !revision.Time.After(d.since) {
			return d.commit, err
		}
		for _, change := range revision.Changes {
			after, err := s.read(change.After)
			if err != nil {
				return "", err
			}
			if change.After == "" || isDeleting(after) {
				d.commit = cmp.Or(revision.Parent, d.commit)
				break
			}
		}
	}
	return d.commit, nil
}

// beforeEmptying is for an archive that does not say when a namespace's deletion began. The
// control plane puts two objects back into any other namespace, so their loss shows one under way.
func (s deletionSearch) beforeEmptying(ctx context.Context, commit, namespace string) (string, error) {
	providedPaths := []string{"configmaps/" + rootCAConfigMap, "configmap-" + rootCAConfigMap, "serviceaccounts/default", "serviceaccount-default"}
	seen := map[string]bool{}
	var emptied time.Time
	for revision, err := range s.history.Log(ctx, commit, layout.GlobsOfNamespace(namespace)...) {
		if err != nil {
			return "", err
		}
		onlyRemoves, losesProvided := true, false
		for _, change := range revision.Changes {
			_, name, _ := strings.Cut(strings.TrimSuffix(change.Path, ".yaml"), "/")
			if onlyRemoves = onlyRemoves && change.After == ""; slices.Contains(providedPaths, name) {
				losesProvided = losesProvided || (change.After == "" && !seen[name])
				seen[name] = true
			}
		}
		switch {
		case losesProvided, onlyRemoves && !emptied.IsZero() && emptied.Sub(revision.Time) <= removalGap:
			commit, emptied = revision.Parent, revision.Time
		case len(seen) == len(providedPaths)/2 && (emptied.IsZero() || emptied.Sub(revision.Time) > removalGap):
			return commit, nil
		}
	}
	return commit, nil
}

// scope selects the object, with all that its deletion took along.
func (d deletion) scope(s scope) scope {
	switch object := idOf(d.object); object.kind {
	case namespaceKind:
		s.objects, s.namespaces = nil, []string{object.name}
	case crdKind:
		s.objects = []source.ObjectName{{Kind: strings.ToLower(crdKind), Name: object.name}, {Kind: object.name}}
	default:
		s.objects, s.namespaces = []source.ObjectName{{Kind: strings.ToLower(object.kind), Name: object.name}}, strings.Fields(object.namespace)
	}
	return s
}
