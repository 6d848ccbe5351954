package check_test

import (
	"slices"
	"testing"
	"time"

	. "github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

func at(second int64) time.Time { return time.Unix(second, 0) }

func expect(t *testing.T, name string, findings []Finding, want ...Rule) {
	t.Helper()
	if !slices.EqualFunc(findings, want, func(f Finding, rule Rule) bool { return f.Rule == rule }) {
		t.Errorf("%s: found %v, want %v", name, findings, want)
	}
}

func TestCompareFindsWhatIsMissingOldOrLeftOver(t *testing.T) {
	want := Versions{"a": 1, "b": 2}
	expect(t, "equal", Compare("git", want, want))
	expect(t, "different", Compare("git", Versions{"b": 1, "c": 3}, want), Diverged, Diverged, Leftover)
}

func TestDoublesFindsASecondVM(t *testing.T) {
	vms := []VM{{"a", "m", "1"}, {"b", "m", "2"}, {"c", "m", "2"}}
	expect(t, "one each", Doubles(vms[:2], nil))
	expect(t, "two", Doubles(vms, []Op{{Name: "m"}, {Name: "n", Replaces: true}}), Doubled)
	expect(t, "replaced", Doubles(vms, []Op{{Name: "m", Replaces: true}}))
}

func put(version int, second int64) Write {
	return Write{Service: "ours", Target: "git", Name: "a", Version: version, At: at(second)}
}

func remove(second int64) Write {
	return Write{Service: "ours", Target: "git", Name: "a", Removed: true, At: at(second)}
}

func op(version int, deletes bool) Op {
	return Op{Name: "a", Version: version, Delete: deletes, Began: at(10 * int64(version))}
}

func TestHistoryFollowsARestoreAndAReplacement(t *testing.T) {
	ops, vmGoes := []Op{op(1, false), op(2, false), op(3, false)}, remove(35)
	ops[1].Replaces, ops[2].Restores, vmGoes.OfVM = true, 1, true
	judge := func(checkpoint int64, writes ...Write) []Finding {
		findings, _ := History(ops, writes, nil, []time.Time{at(checkpoint)})
		return findings
	}
	expect(t, "back with the cluster", judge(0, put(2, 21), put(1, 31)))
	expect(t, "back before it", judge(0, put(2, 21), put(1, 22)), Stale)
	expect(t, "forth again", judge(0, put(2, 21), put(1, 31), put(2, 32)), Stale)
	expect(t, "replaced", judge(0, put(2, 21), vmGoes))
	expect(t, "replaced again", judge(25, put(2, 21), vmGoes), LiveDeleted)
	expect(t, "not a VM", judge(0, put(2, 21), remove(35)), LiveDeleted)
}

func TestHistoryAllowsSkippingButNotGoingBack(t *testing.T) {
	ops := []Op{op(1, false), op(2, false), op(3, true), op(4, false)}
	freezes := []Freeze{{"ours", at(15), at(16)}, {"ours", at(60), at(70)}, {"another", at(0), at(100)}}
	for name, tc := range map[string]struct {
		writes []Write
		want   []Rule
	}{
		"every step, late":          {[]Write{put(1, 50), put(2, 51), remove(52), put(4, 53)}, nil},
		"skipping":                  {[]Write{put(1, 11), put(4, 41)}, nil},
		"backwards":                 {[]Write{put(2, 21), put(1, 22)}, []Rule{Stale}},
		"backwards in a freeze":     {[]Write{put(4, 41), put(2, 65), put(4, 80)}, nil},
		"brought back":              {[]Write{put(2, 21), remove(31), put(Unversioned, 32)}, []Rule{Stale}},
		"an old delete":             {[]Write{put(4, 41), remove(42)}, []Rule{LiveDeleted}},
		"never deleted, but frozen": {[]Write{put(1, 11), remove(15)}, []Rule{LiveDeleted}},
		"one delete, two removals":  {[]Write{put(Unversioned, 11), remove(31), put(Unversioned, 41), remove(42)}, []Rule{LiveDeleted}},
	} {
		findings, _ := History(ops, tc.writes, freezes, nil)
		expect(t, name, findings, tc.want...)
	}
	for name, writes := range map[string][]Write{
		"a skipped delete":              {put(Unversioned, 11), remove(50)},
		"a skipped delete, in a freeze": {put(Unversioned, 11), remove(65)},
	} {
		findings, _ := History(ops, writes, freezes, nil)
		expect(t, name, findings)
		findings, _ = History(ops, writes, freezes, []time.Time{at(45)})
		expect(t, name+", after a checkpoint", findings, LiveDeleted)
	}
}

func TestOverlapsExcusesOnlyAFrozenProcess(t *testing.T) {
	first := Run{"p", "a", at(10), at(20)}
	for name, tc := range map[string]struct {
		second  Run
		freezes []Freeze
		want    []Rule
	}{
		"in turn":        {Run{"q", "a", at(20), at(30)}, nil, nil},
		"another key":    {Run{"q", "b", at(15), at(30)}, nil, nil},
		"at once":        {Run{"q", "a", at(15), time.Time{}}, nil, []Rule{Overlap}},
		"frozen":         {Run{"q", "a", at(15), at(30)}, []Freeze{{"p", at(11), at(19)}}, nil},
		"frozen earlier": {Run{"q", "a", at(15), at(30)}, []Freeze{{"p", at(11), at(12)}}, []Rule{Overlap}},
		"in one process": {Run{"p", "a", at(15), at(30)}, []Freeze{{"p", at(11), at(19)}}, []Rule{Overlap}},
	} {
		findings, _ := Overlaps([]Run{tc.second, first}, tc.freezes)
		expect(t, name, findings, tc.want...)
	}
}
