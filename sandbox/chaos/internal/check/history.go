package check

import (
	"cmp"
	"slices"
	"time"
)

// Clock is how findings and logs give a time.
const Clock = "15:04:05.000"

// Op is one change that the workload made. A name's versions rise over all of
// its lives, and a delete takes one too.
type Op struct {
	Name    string
	Version int
	Delete  bool
	Began   time.Time
	// Restores is the earlier version that a restore of etcd brought back, or zero.
	Restores int
	// Replaces says that the change asks for a new VM.
	Replaces bool
}

// Shows returns the version that the object has after the change.
func (op Op) Shows() int { return cmp.Or(op.Restores, op.Version) }

// Write is a change that was seen in a target, no earlier than it happened.
type Write struct {
	Service, Target, Name string
	Version               int
	Removed               bool
	At                    time.Time
	// OfVM says that the thing also goes when its VM is replaced.
	OfVM bool
}

// Freeze is a time in which a service's stale write is within the guarantees.
type Freeze struct {
	// Who is a service for a [Write], and a process for a [Run].
	Who      string
	From, To time.Time
}

func frozen(freezes []Freeze, who string, from, to time.Time) bool {
	return slices.ContainsFunc(freezes, func(f Freeze) bool { return f.Who == who && !f.From.After(to) && !f.To.Before(from) })
}

// History checks that each target went through the workload's changes in their
// order, skipping any. The writes of one target must be in order. A checkpoint
// is a time at which every target was right, so no earlier change explains a
// later write. Stale writes within a freeze are returned apart.
func History(ops []Op, writes []Write, freezes []Freeze, checkpoints []time.Time) (findings, excused []Finding) {
	byName := map[string][]Op{}
	for _, op := range ops {
		byName[op.Name] = append(byName[op.Name], op)
	}
	type place struct{ target, name string }
	reached := map[place]int{}
	for _, w := range writes {
		made, at := byName[w.Name], place{w.Target, w.Name}
		if made == nil {
			continue
		}
		floor := settledVersion(made, checkpoints, w.At)
		reached[at] = max(reached[at], floor)
		// A replacement waits for its turn, while later changes are made in place.
		if w.Removed && w.OfVM && slices.ContainsFunc(made, func(op Op) bool { return op.Replaces && op.Version > floor && op.Began.Before(w.At) }) {
			continue
		}
		causes := slices.DeleteFunc(slices.Clone(made), func(op Op) bool {
			return op.Began.After(w.At) || op.Version < floor || op.Delete != w.Removed || (w.Version != Unversioned && op.Shows() != w.Version)
		})
		// The earliest cause that fits leaves the most room for later writes.
		if i := slices.IndexFunc(causes, func(op Op) bool { return op.Version >= reached[at] }); i >= 0 {
			reached[at] = causes[i].Version
			continue
		}
		finding := Found(Stale, "%s got version %d of %s at %s, after version %d", w.Target, w.Version, w.Name, w.At.Format(Clock), reached[at])
		if w.Removed {
			finding = Found(LiveDeleted, "%s lost %s at %s, with no delete since version %d", w.Target, w.Name, w.At.Format(Clock), reached[at])
		}
		if len(causes) > 0 && frozen(freezes, w.Service, w.At, w.At) {
			excused = append(excused, finding)
		} else {
			findings = append(findings, finding)
		}
	}
	return findings, excused
}

// settledVersion returns a name's version at the last checkpoint before a time.
func settledVersion(made []Op, checkpoints []time.Time, before time.Time) (version int) {
	var settled time.Time
	for _, checkpoint := range checkpoints {
		if checkpoint.Before(before) {
			settled = checkpoint
		}
	}
	for _, op := range made {
		if op.Began.Before(settled) {
			version = op.Version
		}
	}
	return version
}
