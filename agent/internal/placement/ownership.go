package placement

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// objects are what a cluster has under a placement's name.
type objects struct {
	fleet      *agonesv1.Fleet                // nil if there is none
	handMade   bool                           // the Fleet is not ours
	autoscaler *autoscalingv1.FleetAutoscaler // ours, or nil
	// rival is a hand-made autoscaler that targets the Fleet or has the name that ours needs.
	rival *autoscalingv1.FleetAutoscaler
}

func (c *Controller) find(ctx context.Context, s *state) (objects, error) {
	// Letting go is final, so it must not trust a cache that has yet to see our own creates.
	var reader client.Reader = c.client
	if s.held.Action == actionOrphan || s.held.Action == actionRemove && s.census.replicas == 0 {
		reader = c.live
	}
	fleet := &agonesv1.Fleet{}
	if err := reader.Get(ctx, s.held.key(), fleet); apierrors.IsNotFound(err) {
		fleet = nil
	} else if err != nil {
		return objects{}, fmt.Errorf("read the Fleet: %w", err)
	}
	var autoscalers autoscalingv1.FleetAutoscalerList
	if err := reader.List(ctx, &autoscalers, client.InNamespace(s.held.Namespace)); err != nil {
		return objects{}, fmt.Errorf("list autoscalers: %w", err)
	}
	return s.sort(fleet, autoscalers.Items), nil
}

// sort tells our objects from those made by hand.
func (s *state) sort(fleet *agonesv1.Fleet, autoscalers []autoscalingv1.FleetAutoscaler) objects {
	name := s.held.Name
	found := objects{fleet: fleet, handMade: fleet != nil && !isOurs(fleet, s.fleetUID)}
	for i := range autoscalers {
		switch a := &autoscalers[i]; {
		case a.Name == name && isOurs(a, s.autoscalerUID):
			found.autoscaler = a
		case a.Spec.FleetName == name, a.Name == name && s.held.Autoscaler != nil:
			if found.rival == nil || a.Name < found.rival.Name {
				found.rival = a
			}
		}
	}
	return found
}

// isOurs compares the label with the name, so that a copy under another name is not.
func isOurs(obj client.Object, known types.UID) bool {
	return obj.GetLabels()[labelGlobalFleet] == obj.GetName() || known != "" && obj.GetUID() == known
}

// obstacle says what keeps the Fleet from being created or adopted, if anything.
func (o objects) obstacle(adoptExisting bool) *refusal {
	switch {
	case o.handMade && !adoptExisting:
		return &refusal{reasonFleetExists, "a hand-made Fleet has this name; rename it, or set adoptExisting"}
	case o.handMade || o.fleet == nil:
		return o.rivalry()
	}
	return nil
}

func (o objects) rivalry() *refusal {
	if o.rival == nil {
		return nil
	}
	return &refusal{reasonOtherAutoscaler, fmt.Sprintf("the hand-made FleetAutoscaler %s is in the way; delete it", o.rival.Name)}
}
