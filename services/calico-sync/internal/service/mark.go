package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/plan"
)

const (
	markFormat = 1
	// An unmarked datastore is judged if it has that many Nodes, and by at most that many.
	telltaleNodes, sampledNodes = 3, 20
)

var markID = calico.ID{Kind: calico.KindMark}

// mark says which cluster an etcd datastore belongs to.
type mark struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
}

// checkMark reports whether the mark names this cluster. It fails if it may not be made to.
func (st *store) checkMark(ctx context.Context, record *calico.Record) (ours bool, err error) {
	cluster := st.syncer.runtime.ClusterID()
	if cluster == "" {
		return false, nil
	}
	if !record.Exists() {
		return false, st.checkUnmarked(ctx, cluster)
	}
	var m mark
	switch {
	case json.Unmarshal(record.Body, &m) != nil, m.Format != markFormat:
		return false, fmt.Errorf("%s is damaged, or of a newer release: writing nothing", record.Location)
	case m.Cluster != cluster && !st.syncer.adoption.Allows(cluster):
		return false, fmt.Errorf("the datastore belongs to cluster %s and this is %s: writing nothing; if that is intended, pass --adopt-cluster=%[2]s", m.Cluster, cluster)
	}
	return m.Cluster == cluster, nil
}

// checkUnmarked refuses a datastore that has Kubernetes Nodes of which this cluster knows none.
func (st *store) checkUnmarked(ctx context.Context, cluster string) error {
	names := map[string]bool{}
	for _, node := range st.All(calico.KindNode) {
		if name := plan.Owner(node); name != "" && len(names) < sampledNodes {
			names[name] = true
		}
	}
	if len(names) < telltaleNodes || st.syncer.adoption.Allows(cluster) || st.syncer.sweep.AllowMassDelete {
		return nil
	}
	for name := range names {
		if exists, err := st.syncer.live.nodeExists(ctx, name); err != nil || exists {
			return err
		}
	}
	return fmt.Errorf("the datastore's Nodes are not this cluster's: writing nothing; if it is the right one, pass --adopt-cluster=%s", cluster)
}

// open waits for the mirror, and marks an unmarked datastore as this cluster's.
// It returns the records that every change must be conditional on.
func (st *store) open(ctx context.Context) (guards []*calico.Record, err error) {
	if err := st.AwaitLoaded(ctx); err != nil {
		return nil, errors.Join(err, st.notLoaded())
	}
	if !st.syncer.onEtcd {
		return nil, nil
	}
	st.claiming.Lock()
	defer st.claiming.Unlock()
	for {
		record := st.Get(markID)
		if ours, err := st.checkMark(ctx, record); err != nil || ours || st.syncer.runtime.DryRun() {
			return []*calico.Record{record}, err
		}
		value, err := json.Marshal(mark{Format: markFormat, Cluster: st.syncer.runtime.ClusterID()})
		if err == nil {
			err = st.commit(ctx, calico.Change{Writes: []calico.Write{{Record: record, Value: value}}})
		}
		if err != nil {
			return nil, err
		}
	}
}
