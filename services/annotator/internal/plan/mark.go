package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// MarkKey is the annotation in which the annotator records what it wrote.
const MarkKey = "switchyard.dev/annotator-mark"

const markVersion = 1

var errDamagedMark = errors.New("the mark is damaged")

// mark is the annotator's only memory. It changes in the same patch as the
// values that it describes, so the two cannot disagree after a crash.
type mark struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// Wrote holds the annotations that are ours to remove.
	Wrote map[string]string `json:"wrote,omitempty"`
	// Retired holds earlier values of ours that flanneld was still advertising.
	Retired map[string]string `json:"retired,omitempty"`
	// Blind says that the values were written before any flanneld had named its backend.
	Blind bool `json:"blind,omitempty"`
	// Reported identifies the pending restart, or the refusal, that an Event has announced.
	Reported string `json:"reported,omitempty"`
}

// readMark returns an empty mark if there is none. Any error other than
// errDamagedMark means that the mark is not ours to replace.
func readMark(annotations map[string]string, cluster string) (mark, error) {
	text, found := annotations[MarkKey]
	if !found {
		return mark{}, nil
	}
	// The version comes first, as another one may give the other fields new types.
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal([]byte(text), &header) == nil && header.Version > markVersion {
		return mark{}, fmt.Errorf("%s has version %d and this annotator knows %d: upgrade it, or remove the annotation",
			MarkKey, header.Version, markVersion)
	}
	var m mark
	if json.Unmarshal([]byte(text), &m) != nil || !m.wellFormed() {
		return mark{}, errDamagedMark
	}
	if m.Cluster != cluster {
		return mark{}, fmt.Errorf("%s is from cluster %.64q and this is %q: remove the annotation to adopt the Node",
			MarkKey, m.Cluster, cluster)
	}
	return m, nil
}

// wellFormed keeps an edited mark from claiming any annotation but an overwrite.
func (m mark) wellFormed() bool {
	for key, value := range m.Wrote {
		if !flannel.IsOverwriteKey(key) || !parseAddress(value).IsValid() {
			return false
		}
	}
	return m.Version == markVersion && m.Cluster != ""
}

// writeTo stores the mark, or removes it if it has nothing to say.
func (m mark) writeTo(annotations map[string]string) error {
	if len(m.Wrote) == 0 && len(m.Retired) == 0 && m.Reported == "" {
		delete(annotations, MarkKey)
		return nil
	}
	text, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("encode %s: %w", MarkKey, err)
	}
	annotations[MarkKey] = string(text)
	return nil
}

// written returns the value under key, followed by those under other keys, so
// that a choice survives a change of prefix.
func (m mark) written(key string) []string {
	return append([]string{m.Wrote[key]}, slices.Sorted(maps.Values(m.Wrote))...)
}

// supplied reports whether value is, or was, ours under key.
func (m mark) supplied(key, value string) bool {
	return value != "" && (value == m.Wrote[key] || value == m.Retired[key])
}
