package manifest

import (
	"fmt"
	"slices"
)

// SupplementField is the top-level member in which the watcher adds, to a core
// Service or Secret, what an archive needs and the event otherwise lacks.
const SupplementField = "switchyard.dev/archive"

// Supplement is the value of that member.
type Supplement struct {
	// ChosenNodePorts come from a Service's managed fields.
	ChosenNodePorts []int64 `json:"chosenNodePorts,omitempty"`
	// Sealed is a Secret's finished, encrypted file.
	Sealed string `json:"sealed,omitempty"`
}

// TakeSupplement removes an object's supplement and returns it.
func TakeSupplement(object Object) Supplement {
	supplement := Supplement{Sealed: String(object, SupplementField, "sealed")}
	ports, _ := Map(object, SupplementField)["chosenNodePorts"].([]any)
	for _, port := range ports {
		if number, ok := port.(int64); ok {
			supplement.ChosenNodePorts = append(supplement.ChosenNodePorts, number)
		}
	}
	delete(object, SupplementField)
	return supplement
}

// ChosenNodePorts returns the node ports of a Service that have a manager. The
// ones that the server allocated have none.
func ChosenNodePorts(service Object) (ports []int64) {
	managers := Maps(service, "metadata", "managedFields")
	note := func(holder Object, name string, path ...string) {
		port, set := holder[name].(int64)
		path = slices.Concat([]string{"fieldsV1", "f:spec"}, path, []string{"f:" + name})
		if set && slices.ContainsFunc(managers, func(manager Object) bool { return Map(manager, path...) != nil }) {
			ports = append(ports, port)
		}
	}
	note(Map(service, "spec"), "healthCheckNodePort")
	for _, port := range Maps(service, "spec", "ports") {
		note(port, "nodePort", "f:ports", fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, port["port"], port["protocol"]))
	}
	return ports
}
