package service

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

// pendingRestarts is the gauge of this replica's Nodes whose flanneld needs a
// restart. Summed over the replicas, it counts the cluster's.
type pendingRestarts struct {
	// nodes decodes no fields, which keeps a scrape cheap.
	nodes *reconcile.Source[struct{}]

	mu   sync.Mutex
	keys map[reconcile.Key]struct{}
}

func newPendingRestarts(runtime *reconcile.Runtime) *pendingRestarts {
	p := &pendingRestarts{nodes: reconcile.Watch[struct{}](runtime, "nodes"), keys: map[reconcile.Key]struct{}{}}
	runtime.Report(p.findings)
	promauto.With(runtime.Metrics()).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "switchyard_annotator_flanneld_restarts_pending",
		Help: "Nodes of this replica whose flanneld must restart to advertise the right address.",
	}, func() float64 { return float64(len(p.names())) })
	return p
}

func (p *pendingRestarts) set(key reconcile.Key, pending bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pending {
		p.keys[key] = struct{}{}
	} else {
		delete(p.keys, key)
	}
}

func (p *pendingRestarts) findings() []reconcile.Finding {
	names := p.names()
	if len(names) == 0 {
		return nil
	}
	return []reconcile.Finding{{Alert: "SwitchyardFlanneldRestartPending", Text: "Nodes whose flanneld must restart to advertise the right address", Count: len(names), Examples: names}}
}

// names checks each Node, because no reconcile tells of a lost partition.
func (p *pendingRestarts) names() (names []string) {
	p.mu.Lock()
	keys := slices.Collect(maps.Keys(p.keys))
	p.mu.Unlock()
	for _, key := range keys {
		if p.confirm(key) {
			names = append(names, key.Name)
		}
	}
	slices.Sort(names)
	return names
}

// confirm forgets a Node that is no longer this replica's. It holds the lock
// throughout, so as not to undo a reconcile of a partition that just came back.
func (p *pendingRestarts) confirm(key reconcile.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if node, err := p.nodes.Get(key); err != nil || node.State != reconcile.Present {
		delete(p.keys, key)
	}
	_, pending := p.keys[key]
	return pending
}
