package plan

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
)

// copiedLabels is Calico's record of which labels came from Kubernetes.
const copiedLabels = "projectcalico.org/kube-labels"

// CreateNode returns the step that creates a Calico Node in place of a missing one of the same name.
func CreateNode(missing *calico.Record) calico.Change {
	spec := map[string][]calico.OrchRef{"orchRefs": {{NodeName: missing.Name, Orchestrator: calico.Kubernetes}}}
	return calico.Change{Writes: []calico.Write{{Record: missing, Value: calico.WithSpec(calico.NewResource("Node", missing.Name), spec)}}}
}

// SyncLabels returns the step, if one is needed, that gives a Calico Node its
// Kubernetes labels. Labels that never came from Kubernetes stay.
func SyncLabels(node *calico.Record, labels map[string]string) ([]calico.Change, error) {
	have := node.Resource.Metadata
	var copied map[string]string
	if text, recorded := have.Annotations[copiedLabels]; recorded {
		if err := json.Unmarshal([]byte(text), &copied); err != nil {
			return nil, fmt.Errorf("%s: mend or remove the annotation %s: %w", node.ID, copiedLabels, err)
		}
	}
	want := calico.Metadata{Labels: union(have.Labels)}
	maps.DeleteFunc(want.Labels, func(name, _ string) bool { _, wasCopied := copied[name]; return wasCopied })
	maps.Copy(want.Labels, labels)
	if maps.Equal(want.Labels, have.Labels) && maps.Equal(copied, labels) {
		return nil, nil
	}
	text, err := json.Marshal(union(labels))
	want.Annotations = union(have.Annotations, map[string]string{copiedLabels: string(text)})
	return []calico.Change{{Writes: []calico.Write{{Record: node, Value: calico.WithMetadata(node.Body, want)}}}}, err
}

// union returns a new map, in which later values win.
func union(sources ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, source := range sources {
		maps.Copy(all, source)
	}
	return all
}
