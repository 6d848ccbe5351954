package chaos_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/overlay"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// mutant breaks one guarantee in one line of one service's build.
type mutant struct {
	guarantee, service string
	file, old, broken  string
	// fault shows the damage, and rule is what the checker must then say.
	fault string
	rule  check.Rule
}

var allMutants = []mutant{
	{"1-converges", witness, "reconcile/internal/cache/partition.go",
		"for _, objects := range p.proof.withheld {",
		"for _, objects := range p.proof.withheld { if resume > 1 { for key, object := range objects { p.objects[key] = object }; clear(objects) }", "scale to zero", check.Diverged},
	{"2-no-missed-delete", watcher, "internal/watcher/follower.go",
		"changes[subject] = event.Delete", "continue", "scale to zero", check.Leftover},
	{"2-tombstone-is-reconciled", witness, "reconcile/internal/cache/partition.go",
		"object.received = time.Now().UnixNano()",
		"if object.State == Absent { delete(p.objects, object.Key); return }", "outage of git", check.Leftover},
	{"3-one-worker", witness, "internal/lease/renew.go",
		"sent.Add(m.Duration)", "sent.Add(time.Hour)", "stall a replica's links", check.Overlap},
	// A replay brings back the version that the replica saw first.
	{"4-never-backwards", witness, "reconcile/internal/cache/partition.go",
		"func (p *Partition) set(object Object, lane worker.Lane, trigger worker.Trigger) {",
		"var first sync.Map; func (p *Partition) set(object Object, lane worker.Lane, trigger worker.Trigger) {" +
			"if old, had := first.LoadOrStore(object.Key, object); had && lane == worker.Missed { object = old.(Object) }", "replay", check.Stale},
	{"5-never-dropped", witness, "reconcile/internal/worker/attempt.go",
		"a.fail(err, result.Permanent, log)", "a.succeed()", "kill a replica", check.Dropped},
	{"6-unknown-is-not-absent", archiver, "reconcile/internal/cache/object.go",
		"object.State, object.TooLarge = Unknown,", "object.State, object.TooLarge = Absent,", "narrow the watcher's scope", check.LiveDeleted},
	{"6-purge", archiver, "reconcile/internal/cache/proof.go",
		"return v.matched && status.Synced && v.list == status.Sequence", "return status.Synced", purge, check.LiveDeleted},
	{"6-removed-message", witness, "reconcile/internal/cache/proof.go",
		"if then[resource] == stated.Checksums.Of(resource, p.partition) {", "if true {", remove, check.Stale},
	{"6-malformed-body", witness, "internal/stream/message.go",
		"err != nil || id.Namespace != e.Key.Namespace || id.Name != e.Key.Name {", "err != nil && id.Name == \"\" {", malform, check.LiveDeleted},
	{"6-old-store", witness, "reconcile/internal/cache/proof.go",
		"object.hash != 0 && object.hash == before[key] && !doubted {", "!doubted {", oldStores, check.Stale},
	{"7-quiet", watcher, "internal/watcher/index.go",
		"entry.digest != sum ||", "entry.digest != sum || entry.listed < x.lists ||", "rolling restart", check.Noisy},
	{"7-quiet-at-a-start", watcher, "internal/watcher/index.go",
		"if msg.Header.Get(event.HeaderFormat) == event.Format {", "if false {", "outage of git", check.Noisy},
	{"8-rebuildable", archiver, "reconcile/internal/runner/sweep.go",
		"return sweep.Orphan", "return sweep.Keep", wipe, check.Leftover},
	{"9-no-secret-value", watcher, "internal/watcher/object.go",
		`"managedFields": omit, "annotations": omit`, `"managedFields": omit`, "rolling restart", check.Leaked},
	{"no-second-vm", actuator, "services/machine-actuator/internal/service/provision.go",
		"case refused && !unanswered:", "case !refused || !unanswered: p.status.Instance = nil; p.status.Serial++", "outage of GCE", check.Doubled},
	{"annotator-follows", annotator, "services/annotator/internal/plan/plan.go",
		"incumbents...)", `incumbents...); if old.Wrote[key] != "" { address = old.Wrote[key] }`, "kill a replica", check.Diverged},
	{"calico-removes", calicoSync, "services/calico-sync/internal/service/syncer.go",
		"return s.remove(ctx, key.Name)", "return nil", "kill a replica", check.Leftover},
	{"avi-removes", aviSync, "services/avi-sync/internal/plan/plan.go",
		"func Steps(want []avi.Object, have []*avi.Stored) []Step {", "func Steps(want []avi.Object, have []*avi.Stored) []Step { if len(want) == 0 { return nil }", "kill a replica", check.Leftover},
}

func (m mutant) apply(t *testing.T) (root string, _ *overlay.Overlay) {
	root, err := checkout.Root()
	Must(t, err)
	return root, overlay.New(t).Apply(root, overlay.Edit{File: m.file, Old: m.old, New: m.broken})
}

// build returns a directory with the broken program.
func (m mutant) build(t *testing.T) string {
	root, edits := m.apply(t)
	program := "services/" + m.service
	if m.service == witness {
		program = "sandbox/chaos/" + programOf(witness)
	}
	return filepath.Dir(edits.Build(filepath.Join(root, program)))
}

func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range allMutants {
		m.apply(t)
		kindNamed(m.fault)
	}
}

func TestMutantIsCaught(t *testing.T) {
	if !*mutants {
		t.Skip("run make mutants")
	}
	ran := false
	// Without this, a checker that always complains would catch every mutant.
	t.Run("control", func(t *testing.T) {
		ran = true
		c := newCampaign(t, mutantSetup(everything...), max(*seed, 1))
		var hand []fault
		for _, m := range allMutants {
			hand = append(hand, m.faultOf(1))
		}
		c.mustPass(hand, len(hand)/2)
	})
	for _, m := range allMutants {
		t.Run(m.guarantee, func(t *testing.T) {
			ran = true
			s := mutantSetup(m.service)
			s.mutated = map[string]string{m.service: m.build(t)}
			c := newCampaign(t, s, max(*seed, 1))
			findings := c.begin()
			for try := 0; try < 6 && len(findings) == 0; try++ {
				findings = c.round([]fault{m.faultOf(try)})
			}
			i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Rule == m.rule })
			if i < 0 {
				t.Fatalf("found %v, want %q", findings, m.rule)
			}
			t.Log("caught: ", findings[i])
		})
	}
	if !ran {
		t.Error("no mutant has that name")
	}
}

func mutantSetup(services ...string) setup {
	s := setup{services: []string{watcher, archiver, witness}, brokers: 1, sweepPeriod: 5 * time.Second, idleLimit: 15 * time.Second}
	for _, service := range services {
		if !slices.Contains(s.services, service) {
			s.services = append(s.services, service)
		}
	}
	if slices.Contains(services, actuator) {
		s.idleLimit = 30 * time.Second // A deletion may wait out --settle-time.
	}
	return s
}

func (m mutant) faultOf(pick int) fault {
	return fault{kind: kindNamed(m.fault), service: m.service, pick: pick, gap: 4 * time.Second, lasting: longestFault}
}
