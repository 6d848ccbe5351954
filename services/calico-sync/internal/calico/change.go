package calico

import "strings"

// Write replaces one version of a record, or creates a missing one.
type Write struct {
	*Record
	// Value is the new Body. Nil deletes the record.
	Value []byte
}

// Change is writes that belong together. It applies only if the records that it
// writes, and those that it was decided on, are as they were read.
type Change struct {
	Writes []Write
	Guards []*Record
	// Freed are the addresses that it releases.
	Freed []Allocation
}

// Records returns all that the change depends on.
func (c Change) Records() []*Record {
	records := append([]*Record{}, c.Guards...)
	for _, write := range c.Writes {
		records = append(records, write.Record)
	}
	return records
}

func (c Change) String() string {
	var parts []string
	for _, allocation := range c.Freed {
		parts = append(parts, "free "+allocation.Address.String())
	}
	for _, write := range c.Writes {
		verb := "update "
		if write.Value == nil {
			verb = "delete "
		} else if !write.Exists() {
			verb = "create "
		}
		parts = append(parts, verb+write.String())
	}
	return strings.Join(parts, ", ")
}
