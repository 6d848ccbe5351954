package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

const (
	// looksAgain is how often a difference is looked at within its grace, each time after twice as long.
	looksAgain = 5
	// maxNamedFields keeps a description on about a line.
	maxNamedFields = 3
)

// Lag is how far an archive is behind its cluster.
type Lag struct {
	// Behind holds, in order, the objects that the archiver has not caught up with.
	Behind []Behind
	// Compared counts the objects, and Blind those of which some values could not be.
	Compared, Blind int
	// Forbidden holds the resources that may not be listed.
	Forbidden []string
}

// Behind is an object that differs from its file.
type Behind struct {
	// How names fields, and never their values.
	Object, How string
	file        file
}

// differences hold no object's content, so that they are small even if everything differs.
type differences map[event.Key]Behind

// Lag compares the cluster with the tip of an archive, which it reads anew for each look. An
// object is behind if it differs at every look within the grace, and its file stays the same.
// So neither a change that is on its way counts, nor an object that changes faster than commits come.
func (c *Cluster) Lag(ctx context.Context, from source.Source, tip gitstore.Version, grace time.Duration) (lag Lag, err error) {
	behind, err := outlast(ctx, grace, func(only map[event.Resource]bool) (found differences, err error) {
		err = from.Read(ctx, tip, func(state source.State) (err error) {
			walk := &comparison{command: &command{source: from}, cluster: c, archive: state, only: only}
			if found, err = walk.look(ctx); err != nil {
				return err
			}
			forbidden, err := walk.splitProblems()
			if only == nil {
				lag = Lag{Compared: walk.compared, Blind: walk.blind, Forbidden: forbidden}
			}
			return err
		})
		return found, err
	})
	if err == nil && lag.Compared == 0 && len(lag.Forbidden) > 0 {
		err = errors.New("no object was compared: the account needs list on what is archived")
	}
	lag.Behind = slices.SortedFunc(maps.Values(behind), func(a, b Behind) int { return strings.Compare(a.Object, b.Object) })
	return lag, err
}

// outlast returns the differences of the first look that every later one confirms. It passes look nil for all resources.
func outlast(ctx context.Context, grace time.Duration, look func(only map[event.Resource]bool) (differences, error)) (differences, error) {
	suspects, err := look(nil)
	start := time.Now()
	for halvings := looksAgain - 1; halvings >= 0 && err == nil && len(suspects) > 0 && grace > 0; halvings-- {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(grace>>halvings - time.Since(start)):
		}
		only := map[event.Resource]bool{}
		for key := range suspects {
			only[key.Resource] = true
		}
		var again differences
		again, err = look(only)
		maps.DeleteFunc(again, func(key event.Key, now Behind) bool {
			before, suspected := suspects[key]
			return !suspected || before.file != now.file
		})
		suspects = again
	}
	if err != nil {
		return nil, err
	}
	return suspects, nil
}

// look returns the differences that the archiver is meant to put right.
func (w *comparison) look(ctx context.Context) (differences, error) {
	if err := w.checkIdentity(ctx); err != nil {
		return nil, err
	}
	paths, err := w.archive.Paths()
	if err != nil {
		return nil, err
	}
	owned := archive.Owned(w.archive, paths)
	found := differences{}
	w.found = func(d difference) error {
		switch {
		// The watcher may be told to follow another version, whose fields are others.
		case slices.ContainsFunc(d.Fields, func(f fieldChange) bool { return f.Path == "apiVersion" }):
			w.blind++
		case d.Verb == "added" && w.mayBeSkipped(d.key.Resource):
		// The archiver removes neither people's own files, nor those of an API that has gone away.
		case d.Verb == "deleted" && (w.served[schema.FromAPIVersionAndKind(d.APIVersion, d.Kind).GroupKind()] == "" || !owned(d.file.path)):
		default:
			found[d.key] = Behind{Object: d.object(), How: d.describe(), file: d.file}
		}
		return nil
	}
	return found, w.run(ctx)
}

// checkIdentity is needed as a restored cluster equals an archive that its archiver refuses to write to.
func (w *comparison) checkIdentity(ctx context.Context) error {
	own, err := archive.ClusterOf(w.archive)
	if err != nil || own == "" || own == kube.UnidentifiedCluster {
		return err
	}
	switch live, err := w.cluster.identity(ctx); {
	case err != nil:
		return fmt.Errorf("identify the cluster: %w", err)
	case live != own:
		return fmt.Errorf("the archive is of the cluster %s, and %s is %s", own, w.cluster.host, live)
	}
	return nil
}

// mayBeSkipped reports whether a list of the resources that are left out was cut before it came to this one.
func (w *comparison) mayBeSkipped(resource event.Resource) bool {
	return slices.ContainsFunc(w.lacks.Truncated, func(reason omission.Reason) bool {
		named := w.itemsOf(reason)
		return (reason == omission.NotSelected || reason == omission.Excluded) && len(named) > 0 && string(resource) > named[len(named)-1]
	})
}

// splitProblems sets apart what is forbidden, since an account should do without Secrets.
func (w *comparison) splitProblems() (forbidden []string, others error) {
	for _, problem := range w.problems {
		if failed, ok := errors.AsType[listError](problem); ok && apierrors.IsForbidden(failed.err) {
			forbidden = append(forbidden, string(failed.resource))
		} else {
			others = errors.Join(others, problem)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(forbidden))), others
}

func (d difference) describe() string {
	switch d.Verb {
	case "added":
		return "the archive lacks it"
	case "deleted":
		return "it was deleted, and the archive still has it"
	}
	var paths []string
	for _, f := range d.Fields[:min(len(d.Fields), maxNamedFields)] {
		paths = append(paths, fmt.Sprintf("%.*s", maxValueRunes, f.Path))
	}
	if more := len(d.Fields) - len(paths); more > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", more))
	}
	return "it differs from the archive in " + strings.Join(paths, ", ")
}
