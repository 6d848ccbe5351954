package watcher

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/switchyard-k8s/switchyard/event"
)

// digest stands for the part of an object whose changes are worth publishing.
type digest [16]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

// parseDigest gives the zero digest, which matches no object, for bad text.
func parseDigest(text string) (d digest) {
	if raw, err := hex.DecodeString(text); err == nil && len(raw) == len(d) {
		copy(d[:], raw)
	}
	return d
}

// version is one state of an object.
type version struct {
	event.Event
	digest digest
	stamp  stamp
	// created is its creationTimestamp, and managedFields part of the bytes that it was read from.
	created       string
	managedFields []byte
}

// stamp is what the index keeps to tell who made the next version, and whether that changes only the status.
type stamp struct {
	// written is the latest time in the managed fields, in Unix seconds.
	written uint32
	// spec stands for all but the status.
	spec uint32
}

var (
	// Lists give built-in objects no apiVersion or kind and watches do, so we write our own.
	usualRules = rules{
		"apiVersion": omit, "kind": omit,
		"metadata": rules{"managedFields": omit, "resourceVersion": ignore},
		"status":   rules{"conditions": rules{"lastHeartbeatTime": ignore, "lastProbeTime": ignore}},
	}
	rulesOf = map[event.Resource]rules{
		"leases.coordination.k8s.io": {
			"apiVersion": omit, "kind": omit,
			"metadata": rules{"managedFields": omit, "resourceVersion": ignore},
			"spec":     rules{"renewTime": ignore},
		},
		// Its resourceVersion is the only sign of a new value. Many tools besides
		// kubectl copy the values, or a hash of them, into an annotation.
		secrets: {
			"apiVersion": omit, "kind": omit, "data": omit, "stringData": omit,
			"metadata": rules{"managedFields": omit, "annotations": omit},
		},
	}
)

// The API server's JSON needs no second validation.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// identity is the part of an object's metadata that we read.
type identity struct {
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
}

func identify(raw []byte) (identity, error) {
	var object struct {
		Metadata identity `json:"metadata"`
	}
	err := json.Unmarshal(raw, &object, lenient)
	return object.Metadata, err
}

func (r apiResource) key(id identity) event.Key {
	return event.Key{Resource: r.name, Namespace: id.Namespace, Name: id.Name}
}

// clean turns an object from the API server into an upsert, in one pass and without decoding it.
func (r apiResource) clean(raw []byte) (version, error) {
	c := copier{out: fmt.Appendf(make([]byte, 0, len(raw)+128), `{"apiVersion":%q,"kind":%q`, r.groupVersion(), r.kind)}
	opening := len(c.out)
	var id struct {
		identity
		Created string `json:"creationTimestamp"`
	}
	err := c.copy(raw, r.rules())
	if err == nil && c.metadata != (span{}) {
		err = json.Unmarshal(c.out[c.metadata.from:c.metadata.to], &id, lenient)
	}
	if err == nil && (id.Name == "" || c.out[opening] != '{') {
		err = errors.New("it has no name")
	}
	if err != nil {
		return version{}, fmt.Errorf("read an object: %w", err)
	}
	c.out[opening] = ','
	v := version{
		Event:  event.Event{Key: r.key(id.identity), Change: event.Upsert, UID: id.UID, ResourceVersion: id.ResourceVersion, Object: c.out},
		digest: c.digest(), created: id.Created, managedFields: raw[c.managedFields.from:c.managedFields.to],
	}
	v.stamp = stamp{written: lastWritten(v.managedFields), spec: c.sumWithoutStatus()}
	return v, nil
}

func (r apiResource) rules() rules {
	if special, found := rulesOf[r.name]; found {
		return special
	}
	return usualRules
}
