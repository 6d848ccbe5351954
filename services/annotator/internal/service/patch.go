package service

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/plan"
)

const (
	labelsPath      = "/metadata/labels"
	annotationsPath = "/metadata/annotations"
)

// operation is one step of a JSON patch (RFC 6902).
type operation struct {
	Op   string `json:"op"`
	Path string `json:"path"`
	// Value is any JSON. To the API server, a test for null is a test for absence.
	Value any `json:"value"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func member(path, key string) string { return path + "/" + pointerEscaper.Replace(key) }

// encodePatch returns a patch that makes the change only to a Node that has the
// same inputs as this one. A resourceVersion would not do: the stream's is out
// of date after every heartbeat.
func encodePatch(node *corev1.Node, change plan.Change) ([]byte, error) {
	patch := preconditions(node, change.Inputs)
	if len(node.Annotations) == 0 {
		patch = append(patch, operation{Op: "add", Path: annotationsPath, Value: struct{}{}})
	}
	for _, key := range slices.Sorted(maps.Keys(change.Set)) {
		patch = append(patch, operation{Op: "add", Path: member(annotationsPath, key), Value: change.Set[key]})
	}
	for _, key := range change.Remove {
		patch = append(patch, operation{Op: "remove", Path: member(annotationsPath, key)})
	}
	return json.Marshal(patch)
}

func preconditions(node *corev1.Node, inputs plan.Inputs) []operation {
	return slices.Concat(
		[]operation{
			{Op: "test", Path: "/metadata/uid", Value: node.UID},
			{Op: "test", Path: "/status/addresses", Value: node.Status.Addresses},
		},
		testMembers(labelsPath, node.Labels, inputs.Labels),
		testMembers(annotationsPath, node.Annotations, inputs.Annotations),
	)
}

func testMembers(path string, values map[string]string, keys []string) []operation {
	// An empty map is not serialised, and any test inside a missing one fails.
	if len(values) == 0 {
		return []operation{{Op: "test", Path: path}}
	}
	tests := make([]operation, len(keys))
	for i, key := range keys {
		tests[i] = operation{Op: "test", Path: member(path, key)}
		if value, found := values[key]; found {
			tests[i].Value = value
		}
	}
	return tests
}
