// Package v1 holds GameServerAllocation, the one kind of the
// allocation.agones.dev/v1 API, with its defaults, validation and limits. The
// agent serves it as an aggregated API: nothing is stored, so there is no CRD.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "allocation.agones.dev", Version: "v1"}

// AddToScheme registers the kind of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &GameServerAllocation{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
