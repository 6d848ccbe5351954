package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster says where Machines are made, and how they reach this cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=switchyard
// +kubebuilder:printcolumn:name=Provider,type=string,JSONPath=.status.provider
// +kubebuilder:printcolumn:name=Endpoint,type=string,JSONPath=.status.endpoint
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Paused,type=boolean,JSONPath=.spec.paused
// +kubebuilder:printcolumn:name=Last replaced,type=string,JSONPath=.status.lastReplacement.name,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// +required
	Spec   ClusterSpec   `json:"spec"`
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterSpec applies to VMs that are made from now on.
type ClusterSpec struct {
	// +required
	Provider ClusterProvider `json:"provider"`
	// ControlPlaneEndpoint is where Machines join. Unset, it is the server in kube-public/cluster-info.
	ControlPlaneEndpoint *Endpoint `json:"controlPlaneEndpoint,omitempty"`
	// Paused stops all changes to the Cluster's Machines and sets, deletions included.
	Paused bool `json:"paused,omitempty"`
}

// ClusterProvider has one of its fields.
//
// +kubebuilder:validation:XValidation:rule="has(self.gce) != has(self.docker)",message="set either gce or docker"
type ClusterProvider struct {
	GCE    *GCECluster    `json:"gce,omitempty"`
	Docker *DockerCluster `json:"docker,omitempty"`
}

// GCECluster is a place in Google Compute Engine.
type GCECluster struct {
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*:)?[a-z][-a-z0-9]*[a-z0-9]$`
	Project string `json:"project"`
	// +required
	Zone Zone `json:"zone"`
}

// Zone is one of GCE's, such as europe-west1-b.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z]+(-[a-z0-9]+){2,}$`
type Zone string

// DockerCluster is a network of the Docker engine.
type DockerCluster struct {
	// Network is where the API server can be reached, such as kind. Unset, it is the default bridge.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`
	Network string `json:"network,omitempty"`
}

// Endpoint is an API server's address.
type Endpoint struct {
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-zA-Z0-9][-a-zA-Z0-9.]*|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)$`
	Host string `json:"host"`
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// ClusterStatus says whether Machines can be made.
type ClusterStatus struct {
	Observed `json:",inline"`
	Provider string `json:"provider,omitempty"`
	// Endpoint is where Machines are told to join.
	Endpoint string `json:"endpoint,omitempty"`
	// LastReplacement is the standalone Machine that last took its turn to be replaced. The next waits until it is done.
	LastReplacement *Turn `json:"lastReplacement,omitempty"`
}

// Turn names one change of a Machine.
type Turn struct {
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// Observed is what every status has.
type Observed struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
