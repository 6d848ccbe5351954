package inspect

import (
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

// shortNames are Kubernetes' own, as there may be no cluster to ask.
var shortNames = map[string][]string{
	"configmap": {"cm"}, "cronjob": {"cj"}, "customresourcedefinition": {"crd", "crds"}, "daemonset": {"ds"},
	"deployment": {"deploy"}, "endpoints": {"ep"}, "horizontalpodautoscaler": {"hpa"}, "ingress": {"ing"},
	"limitrange": {"limits"}, "namespace": {"ns"}, "networkpolicy": {"netpol"}, "node": {"no"},
	"persistentvolume": {"pv"}, "persistentvolumeclaim": {"pvc"}, "pod": {"po"}, "poddisruptionbudget": {"pdb"},
	"priorityclass": {"pc"}, "replicaset": {"rs"}, "replicationcontroller": {"rc"}, "resourcequota": {"quota"},
	"service": {"svc"}, "serviceaccount": {"sa"}, "statefulset": {"sts"}, "storageclass": {"sc"},
}

// filter says which objects were asked about.
type filter struct {
	objects           []source.ObjectName
	namespaces, kinds []string
}

func isCalled(resource event.Resource, kind, wanted string) bool {
	group, plural := resource.Split()
	return source.KindNames{Group: group, Kind: kind, Plural: plural, Aliases: shortNames[strings.ToLower(kind)]}.Match(wanted)
}

// mayMatch reports whether any of a resource's objects could.
func (f filter) mayMatch(resource event.Resource, kind string) bool {
	return (len(f.kinds) == 0 || slices.ContainsFunc(f.kinds, func(wanted string) bool { return isCalled(resource, kind, wanted) })) &&
		(len(f.objects) == 0 || slices.ContainsFunc(f.objects, func(o source.ObjectName) bool { return isCalled(resource, kind, o.Kind) }))
}

func (f filter) matches(key event.Key, kind string) bool {
	named := slices.ContainsFunc(f.objects, func(o source.ObjectName) bool { return o.Name == key.Name && isCalled(key.Resource, kind, o.Kind) })
	home := key.Namespace
	if key.Resource == "namespaces" {
		home = key.Name
	}
	return f.mayMatch(key.Resource, kind) && (named || len(f.objects) == 0) &&
		(len(f.namespaces) == 0 || slices.Contains(f.namespaces, home) || (named && key.Namespace == ""))
}

// globs match at least the files of the objects.
func (f filter) globs() (globs []string) {
	for _, object := range f.objects {
		globs = append(globs, layout.GlobsOfName(object.Name)...)
	}
	if len(globs) > 0 {
		return globs
	}
	for _, namespace := range f.namespaces {
		globs = slices.Concat(globs, layout.GlobsOfNamespace(namespace), layout.GlobsOfName(namespace))
	}
	return globs
}
