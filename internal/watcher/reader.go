package watcher

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/kube"
)

const discoveryTimeout = 30 * time.Second

// reader is the cluster's side of a [Watcher] and of a [Lister]: what to read, and how.
type reader struct {
	selection Selection
	client    *client
	sealer    *sops.Sealer
}

func newReader(selection Selection, cluster *rest.Config) (r reader, err error) {
	if err := selection.normalize(); err != nil {
		return r, err
	}
	if r.client, err = newClient(cluster); err != nil {
		return r, fmt.Errorf("--kubeconfig: %w", err)
	}
	r.selection = selection
	r.sealer, err = sops.NewSealer(selection.Encryption)
	return r, err
}

func (r reader) clusterID(ctx context.Context) (string, error) {
	id, err := kube.ClusterID(ctx, r.client.metadata)
	if r.selection.NamespacedOnly && apierrors.IsForbidden(err) {
		return kube.UnidentifiedCluster, nil
	}
	return id, err
}

// discovered is the outcome of one discovery.
type discovered struct {
	served   []servedResource
	selected map[event.Resource]apiResource
	// unmatched holds the names in the selection that match nothing.
	unmatched []string
	coverage  *event.Coverage
}

func (r reader) discover(ctx context.Context) (discovered, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	groups, lists, err := r.client.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return discovered{}, err
	}
	d := discovered{served: listable(groups, lists)}
	d.selected, d.unmatched = r.selection.resolve(d.served)
	d.coverage = &event.Coverage{
		Skipped: r.selection.skipped(d.served, d.selected), FailedGroups: map[string]string{},
		EncryptsSecrets: r.sealer != nil, Encryption: encryptionOf(r.sealer),
	}
	for name := range unlistable(lists, d.served) {
		d.coverage.Skipped[name] = event.SkipNotWatchable
	}
	for version, err := range failed {
		d.coverage.FailedGroups[version.Group] = fmt.Sprintf("discovery of group %s failed: %v", version.Group, err)
	}
	return d, nil
}

// problems are those of no one resource.
func (d discovered) problems() (problems []string) {
	for _, name := range d.unmatched {
		problems = append(problems, fmt.Sprintf("--resources: the cluster serves nothing called %q that can be listed", name))
	}
	for _, problem := range d.coverage.FailedGroups {
		problems = append(problems, problem)
	}
	return problems
}

// describe returns the status of a resource that has not been listed yet.
func (r reader) describe(d discovered, resource apiResource) event.ResourceStatus {
	return event.ResourceStatus{
		Kind: resource.kind, Names: namesOf(d.served, resource), Namespaced: resource.namespaced, Scope: r.selection.scopeOf(resource),
	}
}

// queries returns one for each namespace that the scope names, or else one for all.
func queries(resource apiResource, scope event.Scope) (queries []query) {
	var selectors []string
	if scope.FieldSelector != "" {
		selectors = append(selectors, scope.FieldSelector)
	}
	for _, namespace := range scope.ExcludedNamespaces {
		selectors = append(selectors, "metadata.namespace!="+namespace)
	}
	q := query{resource: resource, labels: scope.LabelSelector, fields: strings.Join(selectors, ",")}
	if len(scope.Namespaces) == 0 {
		return []query{q}
	}
	for _, q.namespace = range scope.Namespaces {
		queries = append(queries, q)
	}
	return queries
}

// upsert turns a live object into what is published of it.
func (r reader) upsert(resource apiResource, raw []byte) (version, error) {
	v, err := resource.clean(raw)
	if err != nil {
		return v, err
	}
	if v.Object, v.digest, err = r.supplement(resource, v.Event, raw, v.digest); err != nil {
		return v, fmt.Errorf("%s: %w", v.Key, err)
	}
	return v, nil
}
