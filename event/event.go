package event

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Format is the version of the wire format that this package reads and writes.
const Format = "1"

// The headers of an event.
const (
	HeaderFormat          = "Switchyard-Format"
	HeaderChange          = "Switchyard-Change"
	HeaderUID             = "Switchyard-Uid"
	HeaderResourceVersion = "Switchyard-Resource-Version"
	HeaderObserved        = "Switchyard-Observed"
	// HeaderEncoding is "gzip" on a body that would not fit the broker as plain JSON.
	HeaderEncoding = "Switchyard-Encoding"
)

// Change says what an event reports about its object.
type Change string

const (
	// Upsert carries the object's current state.
	Upsert Change = "upsert"
	// Delete is a tombstone. It carries the last known state.
	Delete Change = "delete"
	// OutOfScope says that the watcher no longer follows the object, which may
	// well exist. It carries the last known state and must never cause pruning.
	OutOfScope Change = "out-of-scope"
)

// maxObjectBytes bounds decompression. Kubernetes stores 1.5 MiB by default,
// which JSON escaping can make six times as long.
const maxObjectBytes = 64 << 20

// ErrTooLarge reports an object that exceeds the limit even when compressed.
var ErrTooLarge = errors.New("object too large")

// Event is the state of one object. The last event of a subject is current.
type Event struct {
	Key    Key
	Change Change
	UID    string
	// ResourceVersion may lag the cluster, since a change to it alone is not
	// published. Write with patches, or read the live object first.
	ResourceVersion string
	// Observed is when the watcher saw the change, by the watcher's clock.
	Observed time.Time
	// Object is the object as JSON, without metadata.managedFields.
	Object []byte
}

// Encode returns the event's headers and a body of at most maxBody bytes.
func (e Event) Encode(maxBody int) (header map[string][]string, body []byte, err error) {
	header = map[string][]string{
		HeaderFormat:          {Format},
		HeaderChange:          {string(e.Change)},
		HeaderUID:             {e.UID},
		HeaderResourceVersion: {e.ResourceVersion},
		HeaderObserved:        {e.Observed.UTC().Format(time.RFC3339Nano)},
	}
	if len(e.Object) <= maxBody {
		return header, e.Object, nil
	}
	if body, err = compress(e.Object); err != nil {
		return nil, nil, err
	}
	if len(body) > maxBody || len(e.Object) > maxObjectBytes {
		return nil, nil, fmt.Errorf("%w: %d bytes, %d compressed, and the limit is %d", ErrTooLarge, len(e.Object), len(body), maxBody)
	}
	header[HeaderEncoding] = []string{"gzip"}
	return header, body, nil
}

// Decode reads a message of the stream. It ignores headers that it does not
// know, and refuses formats that it does not know and any other spelling of a
// key's subject. On an error the result still holds the key, if the subject gave one.
func Decode(subject string, header map[string][]string, body []byte) (Event, error) {
	key, err := ParseSubject(subject)
	if err != nil {
		return Event{}, err
	}
	e, err := decodeEnvelope(key, header, body)
	if err == nil && !e.Key.hasSubject(subject) {
		err = fmt.Errorf("that is not the subject of %s", e.Key)
	}
	if err != nil {
		return Event{Key: key}, fmt.Errorf("message on %s: %w", subject, err)
	}
	return e, nil
}

func decodeEnvelope(key Key, header map[string][]string, body []byte) (e Event, err error) {
	get := func(name string) string { return first(header, name) }
	if format := get(HeaderFormat); format != Format {
		return e, fmt.Errorf("%s is %q, and this release reads %q", HeaderFormat, format, Format)
	}
	e = Event{Key: key, Change: Change(get(HeaderChange)), UID: get(HeaderUID), ResourceVersion: get(HeaderResourceVersion), Object: body}
	if e.Change != Upsert && e.Change != Delete && e.Change != OutOfScope {
		return e, fmt.Errorf("unknown %s %q", HeaderChange, e.Change)
	}
	if e.Observed, err = time.Parse(time.RFC3339Nano, get(HeaderObserved)); err != nil {
		return e, fmt.Errorf("%s: %w", HeaderObserved, err)
	}
	switch encoding := get(HeaderEncoding); encoding {
	case "":
	case "gzip":
		if e.Object, err = decompress(body); err != nil {
			return e, fmt.Errorf("decompress the body: %w", err)
		}
	default:
		return e, fmt.Errorf("unknown %s %q", HeaderEncoding, encoding)
	}
	if e.Key.Name == "" {
		e.Key.Name, err = nameInBody(e.Object)
	}
	return e, err
}

func first(header map[string][]string, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func nameInBody(object []byte) (string, error) {
	var named struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(object, &named); err != nil {
		return "", fmt.Errorf("read the full name from the body: %w", err)
	}
	if named.Metadata.Name == "" {
		return "", errors.New("the subject's name is shortened and the body has none")
	}
	return named.Metadata.Name, nil
}

func compress(object []byte) ([]byte, error) {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write(object)
	err = errors.Join(err, writer.Close())
	return out.Bytes(), err
}

func decompress(body []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(io.LimitReader(reader, maxObjectBytes+1))
	if len(object) > maxObjectBytes {
		return nil, fmt.Errorf("%w: over %d bytes", ErrTooLarge, maxObjectBytes)
	}
	return object, err
}
