package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GameServerAllocationPolicy names a cluster that may serve its namespace's
// multi-cluster allocations. Its schema is all its validation.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=gsap
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=.spec.connectionInfo.clusterName
// +kubebuilder:printcolumn:name=Priority,type=integer,JSONPath=.spec.priority
// +kubebuilder:printcolumn:name=Weight,type=integer,JSONPath=.spec.weight
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type GameServerAllocationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GameServerAllocationPolicySpec `json:"spec"`
}

// GameServerAllocationPolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type GameServerAllocationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GameServerAllocationPolicy `json:"items"`
}

// GameServerAllocationPolicySpec places one cluster among the others.
type GameServerAllocationPolicySpec struct {
	// Priority orders the clusters: the lowest number is tried first.
	// +kubebuilder:validation:Minimum=0
	Priority int32 `json:"priority"`
	// Weight is the cluster's share among those of its priority. With 0 it is never tried.
	// +kubebuilder:validation:Minimum=0
	Weight int64 `json:"weight"`
	// ConnectionInfo says how to reach the cluster.
	// +optional
	ConnectionInfo ClusterConnectionInfo `json:"connectionInfo,omitzero"`
}

// ClusterConnectionInfo says how to reach a cluster's allocator.
type ClusterConnectionInfo struct {
	// ClusterName tells clusters apart. Each name is tried once for a request.
	ClusterName string `json:"clusterName,omitempty"`
	// AllocationEndpoints are the allocator's addresses, as host or host:port.
	// Without any, the policy stands for this cluster.
	// +kubebuilder:validation:MinItems=1
	AllocationEndpoints []string `json:"allocationEndpoints,omitempty"`
	// SecretName names a Secret in the policy's namespace that holds tls.crt,
	// tls.key and, if wanted, ca.crt.
	SecretName string `json:"secretName,omitempty"`
	// Namespace is where to allocate in that cluster.
	Namespace string `json:"namespace"`
	// ServerCA holds PEM certificates to trust, beside the Secret's ca.crt.
	// With neither, the system's roots are trusted.
	ServerCA []byte `json:"serverCa,omitempty"`
}
