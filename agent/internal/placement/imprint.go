package placement

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// annotationPlaced is a hash of the spec last placed. An object that differs
// from its placement though the hash is current was changed by someone else.
const annotationPlaced = "regatta.dev/placed-spec"

// placedSpec is the spec of either kind that is placed.
type placedSpec interface {
	agonesv1.FleetSpec | autoscalingv1.FleetAutoscalerSpec
}

// imprint is the part of an object that a placement decides.
type imprint[S placedSpec] struct {
	Label string `json:"label"` // the value of labelGlobalFleet
	Hash  string `json:"hash"`  // the value of annotationPlaced
	Spec  S      `json:"spec"`
}

// newImprint hashes fixedSize too, because a fixed size of 0 has the same spec as an autoscaled Fleet.
func newImprint[S placedSpec](name string, spec *S, fixedSize bool) (imprint[S], error) {
	data, err := json.Marshal(spec)
	if err != nil {
		return imprint[S]{}, fmt.Errorf("encode the spec: %w", err)
	}
	return imprint[S]{Label: name, Hash: fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(data, fixedSize))), Spec: *spec}, nil
}

func (i imprint[S]) equal(other imprint[S]) bool { return equality.Semantic.DeepEqual(i, other) }

// rewrite is what the cluster's own mutating webhooks and policies made of a placed
// object. It counts as that placement in force. The zero value says that they changed nothing.
type rewrite[S placedSpec] struct {
	UID types.UID `json:"uid"`
	// Of is the hash of the imprint that was written, and Stored is what came back.
	Of     string     `json:"of"`
	Stored imprint[S] `json:"stored"`
}

// rewrites are recorded with a placement, so that a new agent does not take them for hand edits.
type rewrites struct {
	Fleet      rewrite[agonesv1.FleetSpec]                `json:"fleet,omitzero"`
	Autoscaler rewrite[autoscalingv1.FleetAutoscalerSpec] `json:"autoscaler,omitzero"`
}
