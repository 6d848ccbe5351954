package model

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

const (
	format = "1"

	markFormat    = "switchyard-format"
	markCluster   = "switchyard-cluster"
	markClusterID = "switchyard-cluster-id"
	markOwner     = "switchyard-owner"
	// markIngresses lists the Ingresses that an object stands for.
	markIngresses = "switchyard-ingresses"
	// markChain is a digest of a certificate's chain, of which the controller may keep only part.
	markChain = "switchyard-chain"
)

// Cluster is whom objects belong to.
type Cluster struct {
	Name string
	// ID is the UID of kube-system.
	ID string
	// Adopt takes over the objects of another cluster of the same name.
	Adopt bool
}

// Creator is the created_by of the cluster's objects.
func (c Cluster) Creator() string { return "switchyard-" + c.Name }

// OwnerOf returns the key of an object that has all of the cluster's marks. It
// fails for an object that shows that nothing may be written.
func (c Cluster) OwnerOf(object *avi.Stored) (key event.Key, ours bool, err error) {
	meta := object.Metadata()
	value := func(mark string) string { return strings.Join(meta.Marker(mark), ",") }
	// A VIP has no created_by.
	if value(markCluster) != c.Name || (object.CreatedBy != c.Creator() && object.Kind() != avi.KindVIP) || value(markFormat) == "" || value(markClusterID) == "" {
		return key, false, nil
	}
	if value(markFormat) != format {
		return key, false, fmt.Errorf("%s %s is of format %s, from a newer release: writing nothing", object.Kind(), meta.Name, value(markFormat))
	}
	if err := c.checkID(value(markClusterID), string(object.Kind())+" "+meta.Name); err != nil {
		return key, false, err
	}
	switch parts := strings.Split(value(markOwner), "/"); {
	case len(parts) == 3 && parts[0] == string(Services):
		return ServiceKey(parts[1], parts[2]), true, nil
	case len(parts) == 2 && (parts[0] == string(Hosts) || parts[0] == string(Parents)):
		return event.Key{Resource: event.Resource(parts[0]), Name: parts[1]}, true, nil
	}
	return key, false, nil
}

func (c Cluster) checkID(id, what string) error {
	if id == c.ID || c.Adopt {
		return nil
	}
	return fmt.Errorf("%s belongs to another cluster named %q, whose kube-system is %s: writing nothing; choose another --cluster-name, or if that cluster is gone pass --adopt-cluster=%s", what, c.Name, id, c.ID)
}

// IngressesOf returns the Ingresses that an object stands for.
func IngressesOf(object avi.Object) (names []types.NamespacedName) {
	for _, value := range object.Metadata().Marker(markIngresses) {
		namespace, name, _ := strings.Cut(value, "/")
		names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
	}
	return names
}

// builder makes the objects of one key.
type builder struct {
	*Config
	Wanted
	key    event.Key
	tenant string
}

func (c *Config) builderFor(key event.Key) *builder {
	b := &builder{Config: c, key: key, tenant: c.Tenant}
	if c.TenantPerNamespace && key.Namespace != "" {
		b.tenant = key.Namespace
	}
	return b
}

// add returns a reference to the object.
func (b *builder) add(object avi.Object) avi.Ref {
	b.Objects = append(b.Objects, object)
	return object.Kind().Named(object.Metadata().Name)
}

func (b *builder) meta(name string, more ...avi.Marker) avi.Meta {
	return avi.Meta{Name: name, Tenant: avi.KindTenant.Named(b.tenant), Markers: append([]avi.Marker{
		marker(markFormat, format), marker(markCluster, b.Name), marker(markClusterID, b.ID), marker(markOwner, b.key.String()),
	}, slices.DeleteFunc(more, func(m avi.Marker) bool { return len(m.Values) == 0 })...)}
}

func marker(key string, values ...string) avi.Marker { return avi.Marker{Key: key, Values: values} }
