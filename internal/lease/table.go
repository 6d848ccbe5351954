package lease

import (
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// table is a group's one shared record: who takes part, and who owns what.
// A member changes only its own entries, except to remove one that it evicted.
type table struct {
	// Members are in the order in which they joined.
	Members []entry `json:"members"`
	// Owners holds a member's ID, or "", for each partition.
	Owners []string `json:"owners"`
	Orders Orders   `json:"orders,omitzero"`
}

type entry struct {
	ID   string `json:"id"`
	Slot int    `json:"slot"`
	// Duration is how long the member works after its last renewal.
	Duration  time.Duration `json:"durationNanos"`
	Accepting bool          `json:"accepting"`
	// Rested is the ID of the last pause for which all of the member's work ended.
	Rested string `json:"rested,omitempty"`
}

const noSlot = -1

func (t table) clone() table {
	return table{slices.Clone(t.Members), slices.Clone(t.Owners), t.Orders}
}

func (t table) equal(other table) bool {
	return slices.Equal(t.Members, other.Members) && slices.Equal(t.Owners, other.Owners) && t.Orders == other.Orders
}

// unconfirmed returns the members that have yet to confirm the pause, if there is one.
func (t table) unconfirmed() (ids []string) {
	for _, member := range t.Members {
		if t.Orders.Pause.InForce() && member.Rested != t.Orders.Pause.ID {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// isNew reports whether the stand-in for the members of a lost table is still there.
func (t table) isNew() bool {
	return slices.ContainsFunc(t.Members, func(e entry) bool { return e.Slot == noSlot })
}

func (t table) member(id string) *entry {
	if i := slices.IndexFunc(t.Members, func(e entry) bool { return e.ID == id }); i >= 0 {
		return &t.Members[i]
	}
	return nil
}

// grants reports whether the member is in the table, and owns the partitions.
func (t table) grants(id string, partitions []int) bool {
	return t.member(id) != nil && !slices.ContainsFunc(partitions, func(p int) bool { return p >= len(t.Owners) || t.Owners[p] != id })
}

// add gives the member the lowest free slot, and reports false if there is none.
func (t *table) add(member entry) bool {
	for member.Slot = 0; member.Slot < stream.MaxReplicas; member.Slot++ {
		if !slices.ContainsFunc(t.Members, func(e entry) bool { return e.Slot == member.Slot }) {
			t.Members = append(t.Members, member)
			return true
		}
	}
	return false
}

func (t *table) remove(id string) {
	t.Members = slices.DeleteFunc(t.Members, func(e entry) bool { return e.ID == id })
	for partition, owner := range t.Owners {
		if owner == id {
			t.Owners[partition] = ""
		}
	}
}

// quota returns how many partitions the member should own. The remainder of
// the division goes to the oldest members, so a join never raises another's
// quota and a leave never lowers one: only what must move does.
func (t table) quota(id string) int {
	accepting := slices.DeleteFunc(slices.Clone(t.Members), func(e entry) bool { return !e.Accepting })
	rank := slices.IndexFunc(accepting, func(e entry) bool { return e.ID == id })
	switch {
	case rank < 0, t.Orders.Pause.InForce():
		return 0
	case rank < len(t.Owners)%len(accepting):
		return len(t.Owners)/len(accepting) + 1
	}
	return len(t.Owners) / len(accepting)
}

// balance moves the member towards its quota, given the partitions that it is
// working on and those that it is winding down. It frees all others in its
// name, claims free ones to start, and names working ones to stop.
func (t *table) balance(id string, working, stopping []int) (start, stop []int) {
	quota := t.quota(id)
	for partition, owner := range t.Owners {
		if owner == id && !slices.Contains(working, partition) && !slices.Contains(stopping, partition) {
			t.Owners[partition] = ""
		}
		if t.Owners[partition] == "" && len(working)+len(start) < quota {
			t.Owners[partition] = id
			start = append(start, partition)
		}
	}
	if len(working) > quota {
		stop = slices.Sorted(slices.Values(working))[quota:]
	}
	return start, stop
}
