package rig

import (
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
)

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, agonesv1.AddToScheme, allocationv1.AddToScheme, autoscalingv1.AddToScheme, multiclusterv1.AddToScheme)
	return scheme, builder.AddToScheme(scheme)
}
