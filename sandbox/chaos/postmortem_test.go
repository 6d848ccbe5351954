package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
)

// raftGroup is part of what a broker's /raftz says of one.
type raftGroup struct {
	State, Leader                    string
	Term, PIndex, Committed, Applied uint64
	CatchingUp                       bool `json:"catching_up"`
}

// examineBrokers records what their logs leave out: the routes, the Raft groups that are not at rest, and the goroutines.
func (r *rig) examineBrokers() {
	for node, name := range r.brokerNames() {
		get := func(path string) []byte {
			body, _ := probe.Get(context.Background(), r.Broker.MonitorURL(node)+path) // An empty body fails to decode.
			return body
		}
		var (
			routes struct {
				Count int `json:"num_routes"`
			}
			accounts map[string]map[string]raftGroup
		)
		if err := errors.Join(
			json.Unmarshal(get("/routez"), &routes),
			json.Unmarshal(get("/raftz"), &accounts),
			json.Unmarshal(get("/raftz?acc=SWITCHYARD"), &accounts),
		); err != nil {
			r.logf("%s does not answer: %v", name, err)
			continue
		}
		r.logf("%s has %d routes, and its goroutines are in %s", name, routes.Count, r.file(name+".stacks", string(get("/stacksz"))))
		for _, groups := range accounts {
			for _, id := range slices.Sorted(maps.Keys(groups)) {
				if group := groups[id]; group.Leader == "" || group.CatchingUp || group.Applied < group.PIndex {
					r.logf("  %s: %+v", id, group)
				}
			}
		}
	}
}
