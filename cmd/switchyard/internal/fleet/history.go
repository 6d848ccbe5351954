package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pmezard/go-difflib/difflib"
	kubejson "sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// maxDiffLines bounds a comparison whose cost is quadratic at worst.
const maxDiffLines = 20_000

// Version is one event of an object.
type Version struct {
	Sequence        uint64       `json:"sequence"`
	Change          event.Change `json:"change"`
	UID             string       `json:"uid"`
	ResourceVersion string       `json:"resourceVersion"`
	Observed        time.Time    `json:"observed"`
	// Writes are those that made it, with their authors.
	Writes []event.Write `json:"writes,omitempty"`
	// TooLarge says that Object holds only the object's identity.
	TooLarge bool            `json:"tooLarge,omitempty"`
	Object   json.RawMessage `json:"object,omitempty"`
	// Diff is the unified diff of its YAML from that of the version before.
	Diff string `json:"diff,omitempty"`
}

// History is what the stream keeps of an object, oldest first.
type History struct {
	Key event.Key `json:"key"`
	// Earlier are the writes that are still known of, though their versions have left the stream.
	Earlier  []event.Write `json:"earlier,omitempty"`
	Versions []Version     `json:"versions"`
}

func versionOf(msg stream.Message) (Version, error) {
	e, err := msg.Event()
	return Version{
		Sequence: msg.Seq, Change: e.Change, UID: e.UID, ResourceVersion: e.ResourceVersion, Observed: e.Observed,
		TooLarge: msg.Header.Get(event.HeaderTooLarge) != "", Object: e.Object, Writes: event.Writes(msg.Header),
	}, err
}

// Versions returns an object's history without diffs.
func (f *Fleet) Versions(ctx context.Context, key event.Key) (History, error) {
	history := History{Key: key}
	msgs, err := f.conn.Versions(ctx, event.Stream, key.Subject(f.layout.Partitions))
	if err != nil {
		return history, err
	}
	requests, err := protocol.RequestsOf(ctx, f.conn, key)
	var known []event.Write
	for _, msg := range msgs {
		version, unreadable := versionOf(msg)
		for i := range version.Writes {
			protocol.Attribute(&version.Writes[i], requests)
		}
		known = append(known, version.Writes...)
		for _, write := range event.EarlierWrites(msg.Header) {
			if !slices.ContainsFunc(known, write.Is) {
				protocol.Attribute(&write, requests)
				known, history.Earlier = append(known, write), append(history.Earlier, write)
			}
		}
		// A publish or a repartition that was repeated stores an event twice.
		err, history.Versions = cmp.Or(err, unreadable), append(slices.DeleteFunc(history.Versions, func(earlier Version) bool {
			return earlier.Observed.Equal(version.Observed) && earlier.Change == version.Change && earlier.ResourceVersion == version.ResourceVersion
		}), version)
	}
	return history, err
}

// History returns an object's versions, or says why it has none.
func (f *Fleet) History(ctx context.Context, ref Ref) (History, error) {
	key, last, err := f.locate(ctx, ref)
	if err != nil {
		return History{}, err
	}
	if last == nil {
		return History{}, fmt.Errorf("the stream has no history of %s: %s", key, judge(f.watcher, key, nil).Detail)
	}
	history, err := f.Versions(ctx, key)
	if err != nil {
		return history, err
	}
	var before []string
	for i, version := range history.Versions {
		if version.TooLarge {
			continue
		}
		object, err := Decode(version.Object)
		if err != nil {
			return history, fmt.Errorf("sequence %d: %w", version.Sequence, err)
		}
		after := slices.Collect(strings.Lines(string(manifest.YAML(object))))
		history.Versions[i].Diff, before = diff(before, after), after
	}
	return history, nil
}

// Decode leaves out what changes with every version and tells a reader nothing.
func Decode(data []byte) (object manifest.Object, _ error) {
	err := kubejson.UnmarshalCaseSensitivePreserveInts(data, &object)
	delete(object, manifest.SupplementField)
	delete(manifest.Map(object, "metadata"), "resourceVersion")
	return object, err
}

func diff(before, after []string) string {
	if min(len(before), len(after)) > maxDiffLines {
		return "(too long to compare line by line)\n"
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: 3}) // Writing to a string cannot fail.
	return text
}
