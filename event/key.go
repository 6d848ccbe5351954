// Package event defines Switchyard's wire format: how a Kubernetes object is
// named, partitioned and encoded on the EVENTS stream.
//
// Services written with package reconcile need only [Key] and [Resource].
// The rest is for programs that read the stream themselves.
package event

import (
	"hash/fnv"
	"strings"
)

// Resource names an API resource as kubectl does: its plural, followed by a
// dot and the group unless that is the core group. Examples are "nodes" and
// "ingresses.networking.k8s.io".
type Resource string

// AllResources stands for every resource in a filter.
const AllResources Resource = "*"

// NewResource joins a group, empty for the core group, and a plural.
func NewResource(group, plural string) Resource {
	if group == "" {
		return Resource(plural)
	}
	return Resource(plural + "." + group)
}

// Split is the inverse of [NewResource].
func (r Resource) Split() (group, plural string) {
	plural, group, _ = strings.Cut(string(r), ".")
	return group, plural
}

// Key identifies an object across all of its lives. Namespace is empty for
// cluster-scoped objects.
type Key struct {
	Resource  Resource `json:"resource"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name"`
}

// String returns "resource/namespace/name", or "resource/name" at cluster scope.
func (k Key) String() string {
	return string(k.Resource) + "/" + k.path()
}

// Partition returns which of count partitions holds the key: the 32-bit
// FNV-1a hash of "namespace/name", or of "name" at cluster scope, modulo
// count. The resource is left out so that same-named objects meet.
func (k Key) Partition(count int) int {
	hash := fnv.New32a()
	hash.Write([]byte(k.path()))
	return int(hash.Sum32() % uint32(count))
}

func (k Key) path() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}
