// Package v1 holds the kinds of the agones.dev/v1 API, with their defaults and
// validation: GameServer, GameServerSet and Fleet.
//
// +kubebuilder:object:generate=true
// +groupName=agones.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "agones.dev", Version: "v1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&GameServer{}, &GameServerList{},
		&GameServerSet{}, &GameServerSetList{},
		&Fleet{}, &FleetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
