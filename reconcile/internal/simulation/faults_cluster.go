package main

import (
	"context"
	"syscall"
	"time"
)

func apiTrouble(t trouble) func(*world, fault) bool {
	return func(w *world, f fault) bool {
		defer w.claim(f, "API server")()
		// Some must outlast the 15 s after which a watcher is stale.
		return w.api.suffer(t, f.lasting*pick(w, []time.Duration{1, 1, 1, 1, 1, 5}))
	}
}

// swapCluster needs a stream that names the first cluster. A wiped broker would rightly take the other.
func (w *world) swapCluster(f fault) bool {
	defer w.claim(f, "API server", "broker")()
	_, err := w.operator.conn.Layout(context.Background())
	return err == nil && w.api.suffer(trouble{other: true}, f.lasting)
}

// suffer reports whether any request met the trouble.
func (a *apiServer) suffer(t trouble, lasting time.Duration) bool {
	before := a.met
	switch a.trouble.Store(t); {
	case t.down, t.other:
		a.endWatches(syscall.ECONNRESET)
	case t.status != 0:
		a.endWatches(nil)
	}
	time.Sleep(lasting)
	if a.trouble.Store(trouble{}); t.other {
		a.endWatches(syscall.ECONNRESET)
	}
	return a.met > before
}

func (w *world) compactWatches(f fault) bool {
	defer w.claim(f, "API server")()
	before := w.api.expired
	w.cluster.compacted = len(w.cluster.log)
	w.api.endWatches(nil)
	time.Sleep(f.lasting)
	return w.api.expired > before
}

func (w *world) restoreEtcd(f fault) bool {
	defer w.claim(f, "API server", "CRD")()
	snapshot := w.cluster.snapshot()
	time.Sleep(2 * f.lasting)
	lost := len(w.cluster.log) - len(snapshot.log)
	w.cluster.restore(snapshot)
	w.api.suffer(trouble{down: true}, w.upTo(longestFault))
	return lost > 0
}

// removeCRD deletes the objects first, as Kubernetes does.
func (w *world) removeCRD(f fault) bool {
	defer w.claim(f, "CRD")()
	for _, o := range w.cluster.list(widgets) {
		w.cluster.remove(o.key)
	}
	w.cluster.remove(widgetCRD)
	time.Sleep(f.lasting)
	w.cluster.put(widgetCRD)
	return true
}
