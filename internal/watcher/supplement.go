package watcher

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"
	kubejson "sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/manifest"
	"github.com/switchyard-k8s/switchyard/internal/sops"
)

// supplement adds to an event's body, and to its digest, what an archive needs
// of the parts of raw that are not published.
func (w *Watcher) supplement(e event.Event, raw []byte, sum digest) ([]byte, digest, error) {
	sealing := e.Key.Resource == secrets && w.sealer != nil
	if !sealing && (e.Key.Resource != "services" || !bytes.Contains(raw, []byte(`odePort"`))) {
		return e.Object, sum, nil
	}
	var object manifest.Object
	if err := kubejson.UnmarshalCaseSensitivePreserveInts(raw, &object); err != nil {
		return nil, sum, err
	}
	var supplement manifest.Supplement
	if sealing {
		object["apiVersion"], object["kind"] = "v1", "Secret"
		manifest.Clean(object)
		file, err := w.sealer.Seal(object)
		if err != nil {
			return nil, sum, err
		}
		supplement.Sealed = string(file)
	} else if supplement.ChosenNodePorts = manifest.ChosenNodePorts(object); supplement.ChosenNodePorts == nil {
		return e.Object, sum, nil
	}
	member, err := json.Marshal(supplement)
	combined := sha256.Sum256(fmt.Append(sum[:], supplement.ChosenNodePorts, sops.Digest([]byte(supplement.Sealed))))
	return fmt.Appendf(e.Object[:len(e.Object)-1], ",%q:%s}", manifest.SupplementField, member), digest(combined[:]), err
}
