package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/internal/manifest"
)

const requestTimeout = time.Minute

// kindInfo is what a cluster, or a CRD in the archive, says of one version of a kind.
type kindInfo struct {
	kind, plural string
	namespaced   bool
	// names are all that kubectl would take for it.
	names []string
}

// kinds is keyed with the kind in lower case.
type kinds map[schema.GroupVersionKind]kindInfo

func (k kinds) of(object manifest.Object) (kindInfo, bool) {
	info, known := k[schema.FromAPIVersionAndKind(manifest.String(object, "apiVersion"), strings.ToLower(manifest.String(object, "kind")))]
	return info, known
}

func (k kinds) add(version schema.GroupVersion, info kindInfo) {
	info.names = append(info.names, info.plural, strings.ToLower(info.kind))
	k[version.WithKind(strings.ToLower(info.kind))] = info
}

func (k kinds) addCRD(crd manifest.Object) {
	names := manifest.Map(crd, "spec", "names")
	info := kindInfo{kind: manifest.String(names, "kind"), plural: manifest.String(names, "plural"), namespaced: manifest.String(crd, "spec", "scope") == "Namespaced"}
	info.names, _, _ = unstructured.NestedStringSlice(names, "shortNames")
	for _, version := range manifest.Maps(crd, "spec", "versions") {
		if version["served"] == true {
			k.add(schema.GroupVersion{Group: manifest.String(crd, "spec", "group"), Version: manifest.String(version, "name")}, info)
		}
	}
}

// cluster is the one to restore to.
type cluster struct {
	client    dynamic.Interface
	discovery *discovery.DiscoveryClient
	served    kinds
}

func newCluster(config *rest.Config) (c *cluster, err error) {
	c = &cluster{}
	config.Timeout, config.WarningHandlerWithContext = requestTimeout, rest.NoWarnings{}
	if c.client, err = dynamic.NewForConfig(config); err == nil {
		c.discovery, err = discovery.NewDiscoveryClientForConfig(config)
	}
	return c, err
}

// discover carries on past groups that fail. Their objects then fail one by one.
func (c *cluster) discover(ctx context.Context) error {
	_, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if _, partial := discovery.GroupDiscoveryFailedErrorGroups(err); err != nil && !partial {
		return fmt.Errorf("reach the cluster: %w", err)
	}
	c.served = kinds{}
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The server wrote it.
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "get") {
				c.served.add(version, kindInfo{kind: r.Kind, plural: r.Name, namespaced: r.Namespaced, names: append(r.ShortNames, r.SingularName)})
			}
		}
	}
	return nil
}

// clientFor returns the client for objects of the object's kind in the namespace.
func (c *cluster) clientFor(object manifest.Object, namespace string) (dynamic.ResourceInterface, error) {
	apiVersion := manifest.String(object, "apiVersion")
	info, served := c.served.of(object)
	if !served {
		return nil, fmt.Errorf("the cluster does not serve %s in %s", manifest.String(object, "kind"), apiVersion)
	}
	if !info.namespaced {
		namespace = ""
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	return c.client.Resource(version.WithResource(info.plural)).Namespace(namespace), err
}
