// Package api defines switchyard.dev/v1alpha1. The CRDs are generated from it by make generate.
//
// +groupName=switchyard.dev
// +versionName=v1alpha1
// +kubebuilder:validation:Optional
package api

// GroupVersion is the apiVersion of all three kinds.
const GroupVersion = "switchyard.dev/v1alpha1"

// Keys of metadata.
const (
	// Finalizer keeps a Machine until its VM, Node and token are gone.
	Finalizer = "switchyard.dev/machine"
	// LabelSet names a Machine's set.
	LabelSet = "switchyard.dev/set-name"
	// AnnotationDeleteFirst puts a Machine first when its set shrinks.
	AnnotationDeleteFirst = "switchyard.dev/delete-machine"
)

// The types of conditions.
const (
	Ready                = "Ready"
	ClusterFound         = "ClusterFound"
	Paused               = "Paused"
	BootstrapConfigReady = "BootstrapConfigReady"
	InfrastructureReady  = "InfrastructureReady"
	NodeReady            = "NodeReady"
	NodeHealthy          = "NodeHealthy"
	UpToDate             = "UpToDate"
	Deleting             = "Deleting"
	Remediating          = "Remediating"
)
