package chaos_test

import (
	"context"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
)

// history is what was seen at the targets, as it happened.
type history struct {
	mu      sync.Mutex
	last    picture
	writes  []check.Write
	freezes []check.Freeze
	// requests counts the writes that the simulators were sent, whether or not they changed anything.
	requests int
	// findings are those that show only at the moment, and counts tell how much the chores did.
	findings []check.Finding
	counts   map[string]int
}

func (h *history) found(finding check.Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.findings = append(h.findings, finding)
}

func (h *history) count(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[what]++
}

// look records how the targets differ from the last look. Looking under the lock keeps the record in order.
func (h *history) look(read func() picture) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for t, versions := range read() {
		for name, version := range versions {
			if before, existed := h.last[t][name]; !existed || before != version {
				h.writes = append(h.writes, check.Write{Service: t.service, Target: t.name, Name: name, Version: version, At: time.Now()})
			}
		}
		for name := range h.last[t] {
			// Servers go with their Service, whose pool is judged for that.
			if _, exists := versions[name]; !exists && t != aviServers {
				h.writes = append(h.writes, check.Write{Service: t.service, Target: t.name, Name: name, Removed: true, At: time.Now(), OfVM: t.service == actuator})
			}
		}
		h.last[t] = versions
	}
}

func (h *history) afterRequest(read func() picture) func() {
	return func() {
		h.look(func() picture {
			h.requests++
			return read()
		})
	}
}

func (h *history) requestCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests
}

func (h *history) noteFreeze(service string, from, to time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.freezes = append(h.freezes, check.Freeze{Who: service, From: from, To: to})
}

func (h *history) read() ([]check.Write, []check.Freeze, []check.Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.writes), slices.Clone(h.freezes), slices.Clone(h.findings)
}

// record puts an instrument on each target that keeps no history of its own.
func (r *rig) record() {
	r.history.last, r.history.counts = picture{}, map[string]int{}
	r.Avi.Intercept(func(request avisim.Request) avisim.Fault {
		var fault avisim.Fault
		fault.Status, fault.DropReply = r.meetOutage("Avi")
		if request.IsWrite() {
			fault.After = r.history.afterRequest(r.readAvi)
		}
		return fault
	})
	r.GCE.Intercept(func(request gcesim.Request) gcesim.Fault {
		var fault gcesim.Fault
		fault.Status, fault.DropReply = r.meetOutage("GCE")
		if request.Verb == "insert" || request.Verb == "delete" {
			fault.After = r.history.afterRequest(r.readVMs)
		}
		if request.Verb == "delete" {
			r.checkDrained(request.Name)
		}
		return fault
	})
	var watches sync.WaitGroup
	r.t.Cleanup(watches.Wait)
	watches.Go(func() { r.followCalico(r.t.Context()) })
	watches.Go(func() {
		for ctx := r.t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			r.followNodes(ctx)
		}
	})
}

// followCalico misses nothing: the client resumes, and this etcd is never compacted.
func (r *rig) followCalico(ctx context.Context) {
	records, lives := map[string][]byte{}, picture{}
	for response := range r.calico.Watch(ctx, calicoRoot, clientv3.WithPrefix(), clientv3.WithRev(1)) {
		for _, e := range response.Events {
			if records[string(e.Kv.Key)] = e.Kv.Value; e.Type == clientv3.EventTypeDelete {
				delete(records, string(e.Kv.Key))
			}
			lives = livesPicture(records, lives)
			r.history.look(func() picture { return calicoPicture(records) })
			r.history.look(func() picture { return lives })
		}
	}
}

// followNodes returns when its watch breaks.
func (r *rig) followNodes(ctx context.Context) {
	list, err := r.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	all := list.Items
	r.history.look(func() picture { return nodePicture(all) })
	changes, err := r.client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		node, ok := change.Object.(*corev1.Node)
		if !ok {
			return
		}
		all = slices.DeleteFunc(all, func(other corev1.Node) bool { return other.Name == node.Name })
		if change.Type != watch.Deleted {
			all = append(all, *node)
		}
		r.history.look(func() picture { return nodePicture(all) })
	}
}
