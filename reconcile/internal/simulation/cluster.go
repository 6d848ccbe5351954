package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const (
	configMaps event.Resource = "configmaps"
	services   event.Resource = "services"
	endpoints  event.Resource = "endpoints"
	widgets    event.Resource = "widgets.example.com"
	crds       event.Resource = "customresourcedefinitions.apiextensions.k8s.io"

	// absent is the version of an object that does not exist.
	absent = 0
)

var widgetCRD = event.Key{Resource: crds, Name: string(widgets)}

// object is one state of one key. No two writes give the same version.
type object struct {
	key                    event.Key
	uid, version, revision int
}

// change is an entry of etcd's log.
type change struct {
	object
	created, deleted bool
}

// etcd is what a snapshot holds.
type etcd struct {
	objects map[event.Key]object
	// log has the change of each revision, from 1.
	log []change
}

// cluster is the state behind the API server, and the truth about it.
type cluster struct {
	etcd
	// changed wakes the watches.
	changed notify.Value[struct{}]
	// compacted is the oldest revision that a watch can start from.
	compacted int
	versions  int
	// timelines holds every version that each key has had, in order. A restore brings some again.
	timelines map[event.Key][]int
}

func newCluster() *cluster {
	return &cluster{etcd: etcd{objects: map[event.Key]object{}}, timelines: map[event.Key][]int{}}
}

func (c *cluster) has(key event.Key) bool { return c.objects[key].version != absent }

func (c *cluster) timeline(key event.Key) []int {
	if c.timelines[key] == nil {
		c.timelines[key] = []int{absent}
	}
	return c.timelines[key]
}

func (c *cluster) note(key event.Key) {
	if timeline, version := c.timeline(key), c.objects[key].version; timeline[len(timeline)-1] != version {
		c.timelines[key] = append(timeline, version)
		logf("the cluster has version %d of %s", version, key)
	}
}

func (c *cluster) put(key event.Key) {
	c.versions++
	created := !c.has(key)
	c.objects[key] = object{key: key, uid: cmp.Or(c.objects[key].uid, c.versions), version: c.versions, revision: len(c.log) + 1}
	c.commit(change{object: c.objects[key], created: created})
}

func (c *cluster) remove(key event.Key) {
	last := c.objects[key]
	last.revision = len(c.log) + 1
	delete(c.objects, key)
	c.commit(change{object: last, deleted: true})
}

func (c *cluster) commit(made change) {
	c.log = append(c.log, made)
	c.note(made.key)
	c.changed.Store(struct{}{})
}

func (c *cluster) list(resource event.Resource) (found []object) {
	for _, key := range sortedKeys(c.objects) {
		if key.Resource == resource {
			found = append(found, c.objects[key])
		}
	}
	return found
}

func (c *cluster) snapshot() etcd { return etcd{maps.Clone(c.objects), slices.Clone(c.log)} }

// restore takes the revisions back too, as etcdutl does unless it is told to bump them.
func (c *cluster) restore(snapshot etcd) {
	c.etcd, c.compacted = snapshot, len(snapshot.log)
	for _, key := range sortedKeys(c.timelines) {
		c.note(key)
	}
}

func sortedKeys[V any](m map[event.Key]V) []event.Key {
	return slices.SortedFunc(maps.Keys(m), func(a, b event.Key) int { return cmp.Compare(a.String(), b.String()) })
}

var (
	changing   = []event.Resource{configMaps, services, endpoints, widgets}
	namespaces = []string{"a", "b"}
)

const namesPerNamespace = 4

func keyOf(resource event.Resource, namespace string, number int) event.Key {
	return event.Key{Resource: resource, Namespace: namespace, Name: fmt.Sprint("n", number)}
}

func (w *world) populate() {
	w.cluster.put(widgetCRD)
	for _, key := range append([]event.Key{poison}, busy...) {
		w.cluster.put(key)
	}
	for _, resource := range changing {
		for _, namespace := range namespaces {
			for number := range namesPerNamespace {
				w.cluster.put(keyOf(resource, namespace, number))
			}
		}
	}
}

// change creates, updates, deletes or re-creates one object.
func (w *world) change() {
	key, roll := keyOf(pick(w, changing), pick(w, namespaces), w.dice.IntN(namesPerNamespace)), w.dice.IntN(10)
	if key.Resource == widgets && !w.cluster.has(widgetCRD) {
		return
	}
	w.report.Changes++
	if w.cluster.has(key) && roll >= 6 {
		if w.cluster.remove(key); roll < 9 {
			return
		}
	}
	w.cluster.put(key)
}
