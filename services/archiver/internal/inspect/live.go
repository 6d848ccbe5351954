package inspect

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/history"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

// neverCompared would bury the rest, and are in no archive by default.
var neverCompared = []event.Resource{"events", "events.events.k8s.io", "leases.coordination.k8s.io"}

// difference is a change from an archive to its cluster.
type difference struct {
	change
	key  event.Key
	file file
}

// file tells one state of an object's file from another. It is zero if there is none.
type file struct {
	path   string
	digest [sha256.Size]byte
}

// listError is a resource's failure to be listed.
type listError struct {
	resource event.Resource
	err      error
}

func (e listError) Error() string { return fmt.Sprintf("%s were not compared: %v", e.resource, e.err) }

// comparison is one walk through a cluster and an archive.
type comparison struct {
	*command
	cluster *Cluster
	archive source.State
	// found is given each difference. Its error ends the walk.
	found func(difference) error
	// only, unless it is nil, holds the resources to look at.
	only map[event.Resource]bool

	lacks omission.List
	// outdated is lacks.Outdated.
	outdated func(omission.Subject) omission.Reason
	// unseen holds the files whose objects have not been met in the cluster.
	unseen map[string]bool
	// served holds the resource of each of the cluster's kinds.
	served map[schema.GroupKind]event.Resource
	// unread holds the resources, and as "" with a group the groups, of which absence proves nothing.
	unread map[event.Resource]bool
	// compared counts the objects, and blind those of which some values could not be.
	compared, blind int
	problems        []error
}

func (c *command) diffLive(ctx context.Context, cluster *Cluster) error {
	return c.finish(c.source.Read(ctx, c.since, func(archive source.State) error {
		c.printer.say("From %s to %s", archive.Description, cluster.host)
		walk := &comparison{command: c, cluster: cluster, archive: archive, found: func(d difference) error { return c.printer.print(d.change) }}
		if err := walk.run(ctx); err != nil {
			return err
		}
		if walk.blind > 0 {
			c.printer.say("Withheld or encrypted values of %d objects were not compared; see --age-identity-file", walk.blind)
		}
		return errors.Join(walk.problems...)
	}))
}

// run goes on past what it adds to the problems.
func (w *comparison) run(ctx context.Context) error {
	paths, err := w.archive.Paths()
	if err != nil {
		return err
	}
	w.lacks, _, _ = omission.Read(w.archive) // Without the list, all is compared.
	w.outdated = w.lacks.Outdated()
	w.unseen, w.served, w.unread = map[string]bool{}, map[schema.GroupKind]event.Resource{}, map[event.Resource]bool{}
	for _, path := range paths {
		w.unseen[path] = strings.HasSuffix(path, ".yaml") && !strings.HasPrefix(path, ".")
	}
	if err := w.compareCluster(ctx); err != nil {
		return err
	}
	for _, path := range paths {
		if err := w.reportIfGone(path); err != nil {
			return err
		}
	}
	return nil
}

func (w *comparison) compareCluster(ctx context.Context) error {
	groups, lists, err := w.cluster.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return fmt.Errorf("reach the cluster: %w", err)
	}
	for version, err := range failed {
		w.unread[event.NewResource(version.Group, "")], w.problems = true, append(w.problems, fmt.Errorf("%s was not compared: %w", version, err))
	}
	// As the watcher does, it takes each resource in the first version that has it.
	done := map[event.Resource]bool{}
	for _, r := range kube.Served(groups, lists, "list", "watch") {
		if done[r.Resource()] {
			continue
		}
		done[r.Resource()], w.served[schema.GroupKind{Group: r.Group, Kind: r.Kind}] = true, r.Resource()
		if err := w.compareResource(ctx, r); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (w *comparison) compareResource(ctx context.Context, r kube.APIResource) (fatal error) {
	resource := r.Resource()
	outside := !r.Namespaced && len(w.filter.namespaces) > 0 && len(w.filter.objects) == 0 && resource != "namespaces"
	if outside || !w.filter.mayMatch(resource, r.Kind) || w.isSkipped(r) {
		w.unread[resource] = true
		return nil
	}
	for _, namespace := range w.namespacesOf(r) {
		err := w.cluster.list(ctx, r, namespace, func(live manifest.Object) error {
			live[manifest.SupplementField] = manifest.Object{"statusIsData": !r.StatusSubresource}
			manifest.Clean(live)
			fatal = w.compareObject(resource, live)
			return fatal
		})
		if fatal != nil {
			return fatal
		} else if err != nil {
			w.unread[resource], w.problems = true, append(w.problems, listError{resource, err})
		}
	}
	return nil
}

func (w *comparison) isSkipped(r kube.APIResource) bool {
	resource := r.Resource()
	return w.lacks.Skips(resource) || slices.Contains(neverCompared, resource) || (w.only != nil && !w.only[resource]) ||
		(!r.Namespaced && len(w.itemsOf(omission.ClusterScoped)) > 0)
}

// namespacesOf asks for no more than the archive has, which may be all that its account can list.
func (w *comparison) namespacesOf(r kube.APIResource) []string {
	switch archived := w.itemsOf(omission.OtherNamespaces); {
	case !r.Namespaced:
	case len(w.filter.namespaces) > 0:
		return slices.Compact(slices.Sorted(slices.Values(w.filter.namespaces)))
	case len(archived) > 0 && !slices.Contains(w.lacks.Truncated, omission.OtherNamespaces):
		return slices.Compact(archived)
	}
	return []string{""}
}

// itemsOf returns, in order, what the archive lists for a reason.
func (w *comparison) itemsOf(reason omission.Reason) (items []string) {
	for _, o := range w.lacks.Omissions {
		if o.Reason == reason {
			items = append(items, o.Item)
		}
	}
	return items
}

// read takes a file that cannot be read for one that holds no object.
func (w *comparison) read(path string) (history.Version, file) {
	content, err := w.archive.Read(path)
	if err != nil {
		w.unseen[path], w.problems = false, append(w.problems, fmt.Errorf("%q: %w", path, err))
	}
	return history.Parse(content, w.source.Identities), file{path, sha256.Sum256(content)}
}

func (w *comparison) compareObject(resource event.Resource, live manifest.Object) error {
	key, kind := history.KeyOf(live, ""), manifest.String(live, "kind")
	key.Resource = resource
	var held history.Version
	d := difference{key: key}
	legacy, _ := layout.KatafygioPath(key, kind)
	for _, path := range []string{layout.Path(key), legacy} {
		if held.Object != nil || !w.unseen[path] {
			continue
		}
		// In katafygio's layout, one kind of two groups shares a path.
		if found, file := w.read(path); path != legacy || manifest.Group(found.Object) == manifest.Group(live) {
			held, d.file, w.unseen[path] = found, file, false
		}
	}
	if !w.filter.matches(key, kind) || w.isLeftOut(key, live) {
		return nil
	}
	if w.compared++; reflect.DeepEqual(held.Object, live) {
		return nil
	}
	blind := held.Sealed
	if held.Object != nil && credential.HasConcealed(held.Object) {
		held.Concealed = runtime.DeepCopyJSON(held.Object)
		blind = len(credential.Reveal(held.Object, live, w.source.Identities).Kept) > 0
	}
	if blind {
		w.blind++
	}
	d.change, _ = compare(held, history.Version{Object: live})
	d.Fields = slices.DeleteFunc(d.Fields, func(f fieldChange) bool { return f.After == mayHaveChanged })
	if d.Verb == "updated" && len(d.Fields) == 0 {
		return nil
	}
	return w.found(d)
}

// isLeftOut is false for what the archive has failed to keep up, which is what one wants to see.
func (w *comparison) isLeftOut(key event.Key, object manifest.Object) bool {
	s := omission.Subject{
		Key: key, Kind: manifest.String(object, "kind"), Labels: manifest.Labels(object),
		Owned: len(manifest.Maps(object, "metadata", "ownerReferences")) > 0, SecretType: manifest.String(object, "type"),
	}
	reason := w.outdated(s)
	return s.IsDerived() || (reason != "" && !reason.IsFailure())
}

func (w *comparison) reportIfGone(path string) error {
	if !w.unseen[path] || (layout.IsObjectPath(path) && w.unread[history.KeyOf(nil, path).Resource]) {
		return nil
	}
	held, file := w.read(path)
	d, kind := difference{key: history.KeyOf(held.Object, path), file: file}, manifest.String(held.Object, "kind")
	if resource, known := w.served[schema.GroupKind{Group: manifest.Group(held.Object), Kind: kind}]; known {
		d.key.Resource = resource // Better than the guess for katafygio's paths.
	}
	group, _ := d.key.Resource.Split()
	if !w.wants(held.Object, path) || w.unread[d.key.Resource] || w.unread[event.NewResource(group, "")] || w.isLeftOut(d.key, held.Object) ||
		!layout.IsPathOf(path, d.key, kind) {
		return nil
	}
	d.change, _ = compare(held, history.Version{})
	return w.found(d)
}
