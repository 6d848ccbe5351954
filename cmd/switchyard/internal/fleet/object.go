package fleet

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const defaultNamespace = "default"

var (
	validKind  = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,316}$`)
	apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)
)

// maxNamespace is far above Kubernetes' limit, and keeps a subject within the broker's.
const maxNamespace = 253

// Ref is an object as a person names it.
type Ref struct {
	Kind, Namespace, Name string
	// Usual is the namespace to take if the kind has one and none is given. Unset, it is default.
	Usual string
}

// ParseRef takes KIND/NAME or KIND NAME as kubectl does, and KIND/NAMESPACE/NAME as logs print it.
func ParseRef(args []string, namespace string) (Ref, error) {
	ref := Ref{Namespace: strings.ToLower(namespace)}
	switch parts := strings.Split(strings.Join(args, "/"), "/"); {
	case slices.Contains(parts, ""):
	case len(parts) == 2:
		ref.Kind, ref.Name = parts[0], parts[1]
	case len(parts) == 3 && len(args) == 1:
		if namespace != "" && !strings.EqualFold(namespace, parts[1]) {
			return ref, badUsage("%s is not in the namespace %s", args[0], namespace)
		}
		ref = Ref{Kind: parts[0], Namespace: strings.ToLower(parts[1]), Name: parts[2]}
	}
	switch ref.Kind = strings.ToLower(ref.Kind); {
	case !validKind.MatchString(ref.Kind):
		return ref, badUsage("%q does not name an object: use KIND/NAME, as in node/worker-1", strings.Join(args, " "))
	case len(ref.Namespace) > maxNamespace:
		return ref, badUsage("the namespace is too long")
	}
	return ref, nil
}

// Resource returns what NAME[.VERSION][.GROUP] means. A kind that the watcher
// does not follow is taken as it is spelled: its objects may still be on the
// stream, and a service's keys need not be objects at all.
func (f *Fleet) Resource(kind string) (event.Resource, error) {
	name, qualifier, qualified := strings.Cut(kind, ".")
	wanted := apiVersion.ReplaceAllString(qualifier, "")
	var best []event.Resource
	bestRank := 0
	for _, resource := range slices.Sorted(maps.Keys(f.catalog.Resources)) {
		status := f.catalog.Resources[resource]
		group, plural := resource.Split()
		fullName := name == plural || strings.EqualFold(name, status.Kind)
		exactGroup := !qualified || group == wanted || group == qualifier
		if (!fullName && !slices.Contains(status.Names, name)) || (!exactGroup && !strings.HasPrefix(group, wanted+".")) {
			continue
		}
		// These are kubectl's preferences, strongest first.
		rank := 1
		for _, preferred := range []bool{!status.Gone, exactGroup, fullName, group == ""} {
			if rank *= 2; preferred {
				rank++
			}
		}
		if rank > bestRank {
			best, bestRank = nil, rank
		}
		if rank == bestRank {
			best = append(best, resource)
		}
	}
	switch len(best) {
	case 0:
		return event.Resource(kind), nil
	case 1:
		return best[0], nil
	}
	return "", badUsage("%q could mean any of %v: add the group", kind, best)
}

// locate returns the object's key, and its last message if it has one.
func (f *Fleet) locate(ctx context.Context, ref Ref) (event.Key, *stream.Message, error) {
	resource, err := f.Resource(ref.Kind)
	if err != nil {
		return event.Key{}, nil, err
	}
	namespaces := f.namespacesOf(resource, ref)
	// Only a few kinds, such as roles, allow capitals, so the exact spelling goes first.
	for _, name := range slices.Compact([]string{ref.Name, strings.ToLower(ref.Name)}) {
		for _, namespace := range namespaces {
			key := event.Key{Resource: resource, Namespace: namespace, Name: name}
			if msg, found, err := f.conn.Last(ctx, key.Subject(f.layout.Partitions)); found || err != nil {
				return key, &msg, err
			}
		}
	}
	return event.Key{Resource: resource, Namespace: namespaces[0], Name: ref.Name}, nil, nil
}

// namespacesOf returns where to look, likeliest first.
func (f *Fleet) namespacesOf(resource event.Resource, ref Ref) []string {
	switch status, known := f.catalog.Resources[resource]; {
	case !known:
		return []string{ref.Namespace, "", cmp.Or(ref.Namespace, ref.Usual, defaultNamespace)}
	case status.Namespaced:
		return []string{cmp.Or(ref.Namespace, ref.Usual, defaultNamespace)}
	}
	return []string{""}
}

// Kinds returns every name of what the watcher follows.
func (f *Fleet) Kinds() (names []string) {
	for resource, status := range f.catalog.Resources {
		names = append(append(names, string(resource)), status.Names...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Names returns those of a kind's objects on the stream, deleted ones included.
func (f *Fleet) Names(ctx context.Context, of Ref) (names []string, _ error) {
	resource, err := f.Resource(strings.ToLower(of.Kind))
	if _, known := f.catalog.Resources[resource]; !known {
		return nil, err
	}
	namespace := f.namespacesOf(resource, of)[0]
	feed := stream.ToolFeed(event.Stream, resource.Filter(event.AllPartitions))
	feed.HeadersOnly = true
	_, err = f.conn.Load(ctx, feed, func(msg stream.Message) {
		if key, _ := event.ParseSubject(msg.Subject); key.Namespace == namespace && key.Name != "" {
			names = append(names, key.Name)
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// Watched returns the resources that people mean by the kinds, which must be ones that the watcher follows.
func (f *Fleet) Watched(kinds []string) (resources []event.Resource, _ error) {
	for _, kind := range kinds {
		resource, err := f.Resource(kind)
		if _, known := f.catalog.Resources[resource]; err == nil && !known {
			err = badUsage("the watcher follows nothing called %q", kind)
		}
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}
