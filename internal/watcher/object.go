package watcher

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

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

// omissions is a tree of JSON members. A nil leaf is left out, and a subtree
// applies to the member's value, or to each element if that is an array.
type omissions map[string]omissions

var (
	// Lists give built-in objects no apiVersion or kind and watches do, so we write our own.
	notPublished = omissions{"apiVersion": nil, "kind": nil, "metadata": {"managedFields": nil}}
	// Many tools besides kubectl copy a Secret's values, or a hash of them, into an annotation.
	notPublishedOfSecret = omissions{
		"apiVersion": nil, "kind": nil, "data": nil, "stringData": nil,
		"metadata": {"managedFields": nil, "annotations": nil},
	}

	notAChange = omissions{
		"metadata": {"resourceVersion": nil},
		"status":   {"conditions": {"lastHeartbeatTime": nil, "lastProbeTime": nil}},
	}
	notAChangeOf = map[event.Resource]omissions{
		"leases.coordination.k8s.io": {"metadata": {"resourceVersion": nil}, "spec": {"renewTime": nil}},
		secrets:                      {}, // Its resourceVersion is the only sign of a new value.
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

// clean turns an object from the API server into an upsert, without decoding it.
func (r apiResource) clean(raw []byte) (event.Event, digest, error) {
	omit, ignore := notPublished, notAChange
	if r.name == secrets {
		omit = notPublishedOfSecret
	}
	if special, ok := notAChangeOf[r.name]; ok {
		ignore = special
	}

	body := fmt.Appendf(make([]byte, 0, len(raw)+128), `{"apiVersion":%q,"kind":%q`, r.groupVersion(), r.kind)
	opening := len(body)
	body, err := appendWithout(body, raw, omit)
	if err != nil {
		return event.Event{}, digest{}, fmt.Errorf("read an object: %w", err)
	}
	if !bytes.HasPrefix(body[opening:], []byte(`{"`)) {
		return event.Event{}, digest{}, errors.New("read an object: it has no metadata")
	}
	body[opening] = ','

	id, err := identify(body)
	if err == nil && id.Name == "" {
		err = errors.New("it has no name")
	}
	if err != nil {
		return event.Event{}, digest{}, fmt.Errorf("read an object: %w", err)
	}
	significant, err := appendWithout(make([]byte, 0, len(body)), body, ignore)
	sum := sha256.Sum256(significant)
	return event.Event{Key: r.key(id), Change: event.Upsert, UID: id.UID, ResourceVersion: id.ResourceVersion, Object: body}, digest(sum[:]), err
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// appendWithout copies a JSON value, byte for byte apart from the omissions.
func appendWithout(out, value []byte, omit omissions) ([]byte, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(value), lenient)
	return appendNext(out, decoder, omit)
}

func appendNext(out []byte, decoder *jsontext.Decoder, omit omissions) ([]byte, error) {
	opening := decoder.PeekKind()
	if len(omit) == 0 || (opening != '{' && opening != '[') {
		value, err := decoder.ReadValue()
		return append(out, value...), err
	}
	closing := jsontext.Kind('}')
	if opening == '[' {
		closing = ']'
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	out = append(out, byte(opening))
	for start := len(out); decoder.PeekKind() != closing; {
		before, within := len(out), omit
		if before > start {
			out = append(out, ',')
		}
		listed := false
		if opening == '{' {
			name, err := decoder.ReadValue()
			if err != nil {
				return nil, err
			}
			within, listed = omit[string(name[1:len(name)-1])]
			out = append(append(out, name...), ':')
		}
		var err error
		if listed && within == nil {
			out, err = out[:before], decoder.SkipValue()
		} else {
			out, err = appendNext(out, decoder, within)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	return append(out, byte(closing)), err
}
