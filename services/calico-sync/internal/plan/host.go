// Package plan decides what to change in Calico's datastore. It does no I/O.
package plan

import (
	"slices"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
)

// maxWrites keeps a change, with its guards, within etcd's default of 128 operations a transaction.
const maxWrites = 100

// Datastore is a copy of the records.
type Datastore interface {
	// Get returns a stand-in without a revision for a record that does not exist.
	Get(calico.ID) *calico.Record
	// Concerning returns the readable records that concern a host, in a stable order.
	Concerning(host string) []*calico.Record
}

// Host is what a datastore holds for one node, under Calico's name for it.
type Host struct {
	Name string
	// Node does not exist if only leftovers remain, nor ever in the Kubernetes datastore.
	Node    *calico.Record
	records []*calico.Record
	store   Datastore
}

// ReadHost costs as much as the host has records.
func ReadHost(store Datastore, name string) Host {
	return Host{Name: name, Node: store.Get(calico.ID{Kind: calico.KindNode, Name: name}), records: store.Concerning(name), store: store}
}

// Owner returns the name of the Kubernetes Node that the host's records belong
// to, or "" if the host is another orchestrator's or that cannot be told.
func Owner(node *calico.Record) string {
	switch {
	case !node.Exists():
		return node.Name
	case node.Err != nil:
		return ""
	}
	return node.Resource.KubernetesName()
}

func (h Host) ofKind(kinds ...calico.Kind) []*calico.Record {
	return slices.DeleteFunc(slices.Clone(h.records), func(r *calico.Record) bool { return !slices.Contains(kinds, r.Kind) })
}

// Allocations returns the host's addresses, those in other hosts' blocks included.
func (h Host) Allocations() (allocations []calico.Allocation) {
	for _, record := range h.ofKind(calico.KindBlock) {
		for _, allocation := range record.Block.Allocations {
			if allocation.Host == h.Name && !allocation.Reserved() && !record.Block.Deleted {
				allocations = append(allocations, allocation)
			}
		}
	}
	return allocations
}

// change ties writes to the Calico Node as it was read. calico-node writes that
// record when it starts, so a node that comes back voids what was planned before.
func (h Host) change(writes []calico.Write, freed []calico.Allocation) calico.Change {
	return calico.Change{Writes: writes, Guards: []*calico.Record{h.Node}, Freed: freed}
}

func (h Host) deletions(records []*calico.Record) (changes []calico.Change) {
	for chunk := range slices.Chunk(records, maxWrites) {
		var writes []calico.Write
		for _, record := range chunk {
			writes = append(writes, calico.Write{Record: record})
		}
		changes = append(changes, h.change(writes, nil))
	}
	return changes
}
