package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/lease"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// Status is the state of everything at a glance.
type Status struct {
	Healthy bool `json:"healthy"`
	// Problems say why it is not healthy, and Alerts are the same with the alert of each.
	Problems   []string        `json:"problems"`
	Alerts     []Problem       `json:"alerts"`
	Cluster    string          `json:"cluster"`
	Partitions int             `json:"partitions"`
	Sequence   uint64          `json:"sequence"`
	Watcher    WatcherStatus   `json:"watcher"`
	Services   []ServiceStatus `json:"services"`
}

// WatcherStatus says whether the stream can be relied on.
type WatcherStatus struct {
	Fresh bool `json:"fresh"`
	// HeartbeatAge is nil if no watcher has reported on this stream.
	HeartbeatAge *float64 `json:"heartbeatAgeSeconds"`
	Replicas     int      `json:"replicas"`
	Active       string   `json:"active,omitempty"`
	Resources    int      `json:"resources"`
	Synced       int      `json:"synced"`
	Held         int      `json:"heldDeletes"`
	Roll
}

// ServiceState sums up a service's replicas.
type ServiceState string

// The states.
const (
	Running ServiceState = "running"
	// Unready says that every partition has an owner, and that some replica is not ready.
	Unready ServiceState = "unready"
	// Degraded says that replicas run and that none works on some partition.
	Degraded ServiceState = "degraded"
	Stopped  ServiceState = "stopped"
	// Pausing says that some replica has yet to confirm that its work has ended.
	Pausing ServiceState = "pausing"
	Paused  ServiceState = "paused"
)

// ServiceStatus is one service's line.
type ServiceStatus struct {
	Name  stream.Group `json:"name"`
	State ServiceState `json:"state"`
	// Replicas are those that hold a lease.
	Replicas []string `json:"replicas"`
	// Owners holds a replica, or "", for each partition, and Owned counts the former.
	Owners []string `json:"owners"`
	Owned  int      `json:"partitionsOwned"`
	// Backlog counts the events that are not acknowledged, and Backlogs has them by partition.
	Backlog  int   `json:"backlog"`
	Backlogs []int `json:"backlogs"`
	Stuck    int   `json:"stuck"`
	Held     int   `json:"heldDeletes"`
	// Behind is the age of the oldest change that its target may lack.
	Behind Seconds     `json:"behindSeconds"`
	Pause  lease.Pause `json:"pause,omitzero"`
	Roll
}

// Archiver is the service whose target is the archive.
const Archiver stream.Group = "archiver"

// Freshness says which changes its target has.
func (s ServiceStatus) Freshness() string {
	if behind := s.Behind.Duration(); behind >= time.Second {
		return "has every change that is older than " + duration.HumanDuration(behind)
	}
	if s.State != Running {
		return "has every change so far, but " + string(s.Name) + " is " + string(s.State)
	}
	return "up to date"
}

// Seconds is a duration as JSON has it.
type Seconds float64

// Duration converts it back.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Status reports on the watcher and on the named services, or on all.
func (f *Fleet) Status(ctx context.Context, names []string) (Status, error) {
	reports, err := f.callRoll(ctx)
	if err != nil {
		return Status{}, err
	}
	groups := f.Services()
	if len(names) > 0 {
		if groups, err = f.selected(names); err != nil {
			return Status{}, err
		}
	}
	stuck, stuckErr := f.records(ctx, protocol.Stuck, groups)
	held, heldErr := f.heldDeletes(ctx, append(slices.Clone(groups), stream.WatcherGroup))
	if err := cmp.Or(stuckErr, heldErr); err != nil {
		return Status{}, err
	}
	holders := map[stream.Group]int{}
	for _, d := range held {
		holders[d.Holder]++
	}

	status := Status{Cluster: f.layout.ClusterID, Partitions: f.layout.Partitions, Sequence: f.layout.LastSeq, Watcher: f.watcherStatus(), Services: []ServiceStatus{}}
	status.Watcher.Held, status.Watcher.Roll = holders[stream.WatcherGroup], f.roll(stream.WatcherGroup, reports[stream.WatcherGroup])
	for _, group := range groups {
		service := f.serviceStatus(group)
		service.Held = holders[group]
		service.hear(f.roll(group, reports[group]))
		behind, err := f.behind(ctx, service)
		if err != nil {
			return Status{}, err
		}
		for _, key := range stuck {
			if key.Service == group {
				service.Stuck, behind = service.Stuck+1, max(behind, f.layout.Now.Sub(cmp.Or(key.Since, f.layout.Now)))
			}
		}
		service.Behind = Seconds(behind.Seconds())
		status.Services = append(status.Services, service)
	}
	status.Problems, status.Alerts = []string{}, f.problems(status)
	for _, problem := range status.Alerts {
		status.Problems = append(status.Problems, problem.Text)
	}
	status.Healthy = len(status.Problems) == 0
	return status, nil
}

func (f *Fleet) watcherStatus() WatcherStatus {
	roster := f.rosters[stream.WatcherGroup]
	status := WatcherStatus{Fresh: f.watcher.Err() == nil, Replicas: len(roster.Live)}
	if len(roster.Owners) > 0 {
		status.Active = roster.Owners[0]
	}
	if f.watcher.Revision != 0 {
		status.HeartbeatAge = new(f.watcher.Age.Seconds())
	}
	for _, resource := range f.watcher.Catalog.Resources {
		if !resource.Gone {
			if status.Resources++; resource.Synced {
				status.Synced++
			}
		}
	}
	return status
}

// serviceStatus has only what the broker's records say.
func (f *Fleet) serviceStatus(group stream.Group) ServiceStatus {
	roster := f.rosters[group]
	status := ServiceStatus{Name: group, Replicas: append([]string{}, roster.Live...), Pause: roster.Pause, Backlogs: make([]int, f.layout.Partitions)}
	for partition := range f.layout.Partitions {
		owner := f.owner(group, partition)
		if status.Owners = append(status.Owners, owner); owner != "" {
			status.Owned++
		}
	}
	for _, cursor := range f.cursors[group] {
		if status.Backlog += cursor.Backlog; cursor.Partition < len(status.Backlogs) {
			status.Backlogs[cursor.Partition] = cursor.Backlog
		}
	}
	switch {
	case len(roster.Unconfirmed) > 0:
		status.State = Pausing
	case roster.Pause.InForce():
		status.State = Paused
	case len(roster.Live) == 0:
		status.State = Stopped
	case status.Owned < f.layout.Partitions:
		status.State = Degraded
	default:
		status.State = Running
	}
	return status
}

// hear adds what the replicas say.
func (s *ServiceStatus) hear(roll Roll) {
	switch s.Roll = roll; {
	case s.State == Stopped && len(roll.Readiness) > 0, s.State == Running && roll.idle > 0:
		s.State = Degraded
	case s.State == Running && slices.ContainsFunc(roll.Readiness, func(r Replica) bool { return len(r.Unready) > 0 }):
		s.State = Unready
	}
}

// behind asks the stream about the partitions that no ready replica speaks for.
func (f *Fleet) behind(ctx context.Context, service ServiceStatus) (time.Duration, error) {
	behind := service.oldest
	if f.watcher.Err() != nil {
		behind = max(behind, f.watcher.Age)
	}
	for _, cursor := range f.cursors[service.Name] {
		owner := f.owner(service.Name, cursor.Partition)
		if cursor.Backlog == 0 || slices.ContainsFunc(service.Readiness, func(r Replica) bool { return r.Name == owner && r.Ready }) {
			continue
		}
		for _, resource := range cursor.Watched {
			msg, err := f.conn.Next(ctx, event.Stream, resource.Filter(cursor.Partition), cursor.Watermark+1)
			if err != nil {
				return 0, err
			}
			behind = max(behind, f.layout.Now.Sub(cmp.Or(msg.Stored, f.layout.Now)))
		}
	}
	return behind, nil
}

func (f *Fleet) owner(group stream.Group, partition int) string {
	// A table of another length is from before the partition count changed.
	if owners := f.rosters[group].Owners; len(owners) == f.layout.Partitions && partition < len(owners) {
		return owners[partition]
	}
	return ""
}
