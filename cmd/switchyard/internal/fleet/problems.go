package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/gate"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// These are the alerts' thresholds.
const (
	oldWork   = 10 * time.Minute
	longPause = 2 * time.Hour
)

// The alerts whose conditions are judged here. Replicas report the others as findings.
const (
	watcherDown         = "SwitchyardWatcherDown"
	watcherStale        = "SwitchyardWatcherStale"
	resourceNotSynced   = "SwitchyardResourceNotSynced"
	discoveryIncomplete = "SwitchyardDiscoveryIncomplete"
	serviceDown         = "SwitchyardServiceDown"
	partitionUnowned    = "SwitchyardPartitionUnowned"
	replicaNotReady     = "SwitchyardReplicaNotReady"
	mixedVersions       = "SwitchyardMixedVersions"
	backlogOld          = "SwitchyardBacklogOld"
	keyStuck            = "SwitchyardKeyStuck"
	deletesHeld         = "SwitchyardDeletesHeld"
	pausedTooLong       = "SwitchyardPausedTooLong"
)

var critical = []string{watcherDown, watcherStale, "SwitchyardPublishesFailing", "SwitchyardStorageAlmostFull", serviceDown, partitionUnowned, backlogOld}

// Problem is a condition for which an alert fires, once it has lasted as long as that asks.
type Problem struct {
	Alert    string `json:"alert"`
	Critical bool   `json:"critical"`
	// Service is unset for what is about all.
	Service stream.Group `json:"service,omitempty"`
	Text    string       `json:"text"`
}

type problems []Problem

func (p *problems) add(alert string, service stream.Group, text string) {
	*p = append(*p, Problem{alert, slices.Contains(critical, alert), service, text})
}

// problems returns the critical ones first. A dry run has none.
func (f *Fleet) problems(status Status) []Problem {
	found := problems{}
	found.ofWatcher(status.Watcher, f.watcher)
	versions := map[string][]string{}
	note := func(group stream.Group, roll Roll) {
		for _, replica := range roll.Readiness {
			versions[replica.Version] = append(versions[replica.Version], string(group))
		}
	}
	note(stream.WatcherGroup, status.Watcher.Roll)
	for _, service := range status.Services {
		if !service.Name.IsDryRun() {
			found.ofService(service, f.layout.Now)
		}
		// Other services have versions of their own.
		if gate.Shipped()[string(service.Name)] != nil {
			note(service.Name, service.Roll)
		}
	}
	if len(versions) > 1 {
		var parts []string
		for _, version := range slices.Sorted(maps.Keys(versions)) {
			parts = append(parts, version+" ("+strings.Join(slices.Compact(versions[version]), ", ")+")")
		}
		found.add(mixedVersions, "", "versions are mixed: "+strings.Join(parts, ", "))
	}
	warnings := slices.DeleteFunc(slices.Clone(found), func(p Problem) bool { return p.Critical })
	return append(slices.DeleteFunc(found, func(p Problem) bool { return !p.Critical }), warnings...)
}

func (p *problems) ofWatcher(status WatcherStatus, word protocol.Status) {
	const watcher = stream.WatcherGroup
	if status.Active == "" {
		p.add(watcherDown, watcher, "no watcher is active")
	}
	if err := word.Err(); err != nil {
		p.add(watcherStale, watcher, err.Error())
	}
	for _, resource := range slices.Sorted(maps.Keys(word.Catalog.Resources)) {
		if err := word.Catalog.Check(resource); err != nil && !word.Catalog.Resources[resource].Gone {
			p.add(resourceNotSynced, watcher, err.Error())
		}
	}
	for _, problem := range word.Catalog.Problems {
		p.add(discoveryIncomplete, watcher, problem)
	}
	p.ofReplicas(watcher, status.Roll, status.Held)
}

func (p *problems) ofService(s ServiceStatus, now time.Time) {
	add := func(alert, text string) { p.add(alert, s.Name, string(s.Name)+" "+text) }
	if len(s.Readiness) == 0 {
		add(serviceDown, "has no replica")
	}
	p.ofReplicas(s.Name, s.Roll, s.Held)
	// Someone chose a pause, and what follows from it.
	if s.Pause.InForce() {
		if lasted := now.Sub(s.Pause.Since); lasted > longPause {
			add(pausedTooLong, "has been paused for "+duration.HumanDuration(lasted))
		}
		return
	}
	if s.State == Degraded {
		add(partitionUnowned, fmt.Sprintf("works on only %d of %d partitions", s.Owned-s.idle, len(s.Owners)))
	}
	if s.oldestUnstuck > oldWork {
		add(backlogOld, "has work that is "+duration.HumanDuration(s.oldestUnstuck)+" old")
	}
	if s.Stuck > 0 {
		add(keyStuck, "has stuck keys: see switchyard stuck "+string(s.Name))
	}
}

// ofReplicas has one problem for all that are unready for the same reasons.
func (p *problems) ofReplicas(group stream.Group, roll Roll, held int) {
	byReasons := map[string][]string{}
	for _, replica := range roll.Readiness {
		if reasons := strings.Join(replica.Unready, "; "); reasons != "" {
			byReasons[reasons] = append(byReasons[reasons], replica.Name)
		}
	}
	for _, reasons := range slices.Sorted(maps.Keys(byReasons)) {
		p.add(replicaNotReady, group, fmt.Sprintf("%s is not ready on %d of %d replicas: %s", group, len(byReasons[reasons]), len(roll.Readiness), reasons))
	}
	for _, finding := range roll.Findings {
		if finding.Alert != "" {
			p.add(finding.Alert, group, string(group)+": "+Describe(finding))
		}
	}
	if held > 0 {
		p.add(deletesHeld, group, fmt.Sprintf("%s holds deletes: see switchyard deletes %[1]s", group))
	}
}
