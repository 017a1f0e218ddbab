// Package v1 holds GameServerAllocationPolicy, the one kind of the
// multicluster.agones.dev/v1 API.
//
// +kubebuilder:object:generate=true
// +groupName=multicluster.agones.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "multicluster.agones.dev", Version: "v1"}

// AddToScheme registers the kind of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &GameServerAllocationPolicy{}, &GameServerAllocationPolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
