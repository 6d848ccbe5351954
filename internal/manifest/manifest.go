// Package manifest turns a live object into the document that an archive keeps of it.
package manifest

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is a Kubernetes object of any kind, as JSON values.
type Object = map[string]any

// Annotations that keep what a restore needs from the status and the managed fields.
const (
	// FinishedAnnotation is "true" on a Job or Pod that has run to its end.
	FinishedAnnotation = "switchyard.dev/finished"
	// NodePortsAnnotation lists, with commas, the node ports that a Service's user chose.
	NodePortsAnnotation = "switchyard.dev/chosen-node-ports"
)

// LastAppliedAnnotation is where client-side kubectl apply keeps its input.
const LastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

var (
	bookkeeping = []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	}
	// churn is status that controllers keep in annotations.
	churn = []string{
		"control-plane.alpha.kubernetes.io/leader",
		"autoscaling.alpha.kubernetes.io/conditions",
		"autoscaling.alpha.kubernetes.io/current-metrics",
		"endpoints.kubernetes.io/last-change-trigger-time",
		"cluster-autoscaler.kubernetes.io/last-updated",
	}
)

// Clean strips an object, in place, of its status and of the server's
// bookkeeping. It leaves empty maps and lists, which can carry meaning.
func Clean(object Object) {
	facts := map[string]string{}
	if HasFinished(object) {
		facts[FinishedAnnotation] = "true"
	}
	if Is(object, "", "Service") {
		if ports := slices.Concat(ChosenNodePorts(object), TakeSupplement(object).ChosenNodePorts); len(ports) > 0 {
			facts[NodePortsAnnotation] = joinPorts(ports)
		}
	}
	delete(object, "status")
	metadata := Map(object, "metadata")
	for _, field := range bookkeeping {
		delete(metadata, field)
	}
	for _, owner := range Maps(metadata, "ownerReferences") {
		delete(owner, "uid")
	}
	RemoveAnnotations(object, churn...)
	RemoveAnnotations(object, FinishedAnnotation, NodePortsAnnotation)
	if Is(object, "", "Secret") {
		RemoveAnnotations(object, LastAppliedAnnotation) // It repeats the values.
	}
	for name, value := range facts {
		if Map(metadata, "annotations") == nil {
			metadata["annotations"] = Object{}
		}
		Map(metadata, "annotations")[name] = value
	}
}

// HasFinished reports whether the status says that a Job or Pod has run to its end.
func HasFinished(object Object) bool {
	switch {
	case Is(object, "", "Pod"):
		phase := String(object, "status", "phase")
		return phase == "Succeeded" || phase == "Failed"
	case Is(object, "batch", "Job"):
		// A Job that failed has no completionTime.
		return String(object, "status", "completionTime") != "" || slices.ContainsFunc(Maps(object, "status", "conditions"), func(c Object) bool {
			return c["type"] == "Failed" && c["status"] == "True"
		})
	}
	return false
}

func joinPorts(ports []int64) string {
	slices.Sort(ports)
	var texts []string
	for _, port := range slices.Compact(ports) {
		texts = append(texts, strconv.FormatInt(port, 10))
	}
	return strings.Join(texts, ",")
}

// RemoveAnnotations removes annotations, and their map if that empties it.
func RemoveAnnotations(object Object, names ...string) {
	annotations := Map(object, "metadata", "annotations")
	for _, name := range names {
		delete(annotations, name)
	}
	if len(annotations) == 0 {
		delete(Map(object, "metadata"), "annotations")
	}
}

// Group returns an object's API group.
func Group(object Object) string {
	if group, _, found := strings.Cut(String(object, "apiVersion"), "/"); found {
		return group
	}
	return ""
}

// Is reports whether an object is of the group and kind.
func Is(object Object, group, kind string) bool {
	return object["kind"] == kind && Group(object) == group
}

// String returns the string at a path, or "".
func String(object Object, path ...string) string {
	text, _ := field(object, path).(string)
	return text
}

// Map returns the map at a path itself, not a copy, or nil.
func Map(object Object, path ...string) Object {
	mapping, _ := field(object, path).(Object)
	return mapping
}

// Maps returns the maps in the list at a path, not copies.
func Maps(object Object, path ...string) (mappings []Object) {
	list, _ := field(object, path).([]any)
	for _, item := range list {
		if mapping, ok := item.(Object); ok {
			mappings = append(mappings, mapping)
		}
	}
	return mappings
}

func field(object Object, path []string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...) // A path of the wrong shape has no value.
	return value
}
