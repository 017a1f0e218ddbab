package placement

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// remove scales the Fleet to 0, and deletes it only once it is empty, because
// deleting a Fleet deletes its Allocated servers too.
func (c *Controller) remove(ctx context.Context, s *state, found objects) (refused *refusal, done bool, err error) {
	if err := c.deleteAutoscaler(ctx, s, found); err != nil {
		return nil, false, err
	}
	fleet := found.fleet
	switch {
	case fleet == nil || found.handMade:
		return nil, true, nil
	case found.rival != nil:
		return found.rivalry(), false, nil
	case fleet.Spec.Replicas > 0:
		fleet.Spec.Replicas = 0
		if err := c.client.Update(ctx, fleet); err != nil {
			return nil, false, fmt.Errorf("scale the Fleet to 0: %w", err)
		}
		return nil, false, nil
	case s.counts.replicas > 0 || s.counts.asked > 0:
		return nil, false, nil
	}
	unchanged := client.Preconditions{UID: &fleet.UID, ResourceVersion: &fleet.ResourceVersion}
	if err := client.IgnoreNotFound(c.client.Delete(ctx, fleet, unchanged)); err != nil {
		return nil, false, fmt.Errorf("delete the empty Fleet: %w", err)
	}
	s.fleet = tracked{deleted: fleet.UID}
	return nil, true, nil
}

func (c *Controller) deleteAutoscaler(ctx context.Context, s *state, found objects) error {
	if found.autoscaler == nil {
		s.autoscaler.uid = "" // nobody will miss it
		return nil
	}
	if err := client.IgnoreNotFound(c.client.Delete(ctx, found.autoscaler, client.Preconditions{UID: &found.autoscaler.UID})); err != nil {
		return fmt.Errorf("delete the FleetAutoscaler: %w", err)
	}
	s.autoscaler = tracked{deleted: found.autoscaler.UID}
	return nil
}

// orphan takes our marks off, after which the objects count as hand-made.
func (c *Controller) orphan(ctx context.Context, found objects) error {
	var ours []client.Object
	if found.fleet != nil && !found.handMade {
		ours = append(ours, found.fleet)
	}
	if found.autoscaler != nil {
		ours = append(ours, found.autoscaler)
	}
	for _, obj := range ours {
		delete(obj.GetLabels(), labelGlobalFleet)
		delete(obj.GetAnnotations(), annotationPlaced)
		if err := c.client.Update(ctx, obj); err != nil {
			return fmt.Errorf("unmark %s: %w", obj.GetName(), err)
		}
	}
	return nil
}
