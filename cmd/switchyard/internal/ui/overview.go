package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	stuckShown   = 8
	changesShown = 8
	// colours is the number that the style sheet has for replicas.
	colours = 6
)

// targets names what the shipped services write to.
var targets = map[stream.Group]string{
	"annotator": "Node annotations", "archiver": "Git archive", "avi-sync": "Avi Controller", "calico-sync": "Calico datastore", "machine-actuator": "Virtual machines",
}

type overview struct {
	state
	Rate      string
	Flowing   bool
	Heartbeat string
	Watchers  []replica
	Lanes     []lane
	Stuck     []fleet.StuckKey
	MoreStuck int
	Archiver  *fleet.ServiceStatus
	Latest    []timeline.Change
}

func (overview) heading() (name, title string) { return "overview", "Overview" }

// lane is one service's way from the stream to its target.
type lane struct {
	fleet.ServiceStatus
	Cells    []cell
	Replicas []replica
	Target   string
	// Fault is why the target cannot be reached, and Reached says that a replica has found that it can.
	Fault   string
	Reached bool
}

type cell struct {
	Partition int
	Owner     string
	Colour    int
	Backlog   int
}

type replica struct {
	fleet.Replica
	Colour int
	// Short is the end of its name, where replicas differ.
	Short string
}

func (s *server) overview(_ context.Context, now state, _ url.Values) (view, error) {
	o := overview{state: now, Flowing: now.rate > 0 && now.Lost == nil, Rate: fmt.Sprintf("%.1f", now.rate), Watchers: replicasOf(now.Status.Watcher.Roll)}
	if age := now.Status.Watcher.HeartbeatAge; age != nil {
		o.Heartbeat = duration.HumanDuration(fleet.Seconds(*age).Duration())
	}
	for _, service := range now.Status.Services {
		if o.Lanes = append(o.Lanes, laneOf(service)); service.Name == fleet.Archiver {
			o.Archiver = &service
		}
	}
	o.Stuck, o.MoreStuck = now.stuck[:min(len(now.stuck), stuckShown)], max(len(now.stuck)-stuckShown, 0)
	if now.timeline != nil && now.timeline.Loaded() {
		o.Latest, _ = now.timeline.Latest(timeline.Filter{}, changesShown)
	}
	return o, nil
}

func replicasOf(roll fleet.Roll) (replicas []replica) {
	for i, r := range roll.Readiness {
		// A name is a host's, which in a cluster is a Pod's, and a random part.
		host, random, _ := strings.Cut(r.Name, "_")
		short := host[strings.LastIndexByte(host, '-')+1:]
		if slices.ContainsFunc(roll.Readiness, func(other fleet.Replica) bool { return other.Name != r.Name && strings.HasPrefix(other.Name, host+"_") }) {
			short = random
		}
		replicas = append(replicas, replica{r, i % colours, short[:min(len(short), 5)]})
	}
	return replicas
}

func laneOf(service fleet.ServiceStatus) lane {
	l := lane{ServiceStatus: service, Replicas: replicasOf(service.Roll), Target: cmp.Or(targets[service.Name], "Its target")}
	for partition, owner := range service.Owners {
		colour := slices.IndexFunc(service.Readiness, func(r fleet.Replica) bool { return r.Name == owner }) % colours
		l.Cells = append(l.Cells, cell{partition, owner, colour, service.Backlogs[partition]})
	}
	for _, r := range service.Readiness {
		l.Fault, l.Reached = cmp.Or(l.Fault, r.TargetFault), l.Reached || (r.Ready && !service.Pause.InForce())
	}
	for _, finding := range service.Findings {
		if finding.Alert == protocol.AlertSweepFailing {
			l.Fault = cmp.Or(l.Fault, finding.Text)
		}
	}
	return l
}
