package uplink

import (
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/types"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// reported is what one stream has told the hub, so that it sends only changes.
// The zero value has told it nothing, and so makes a snapshot.
type reported struct {
	fleets     map[types.NamespacedName]*hubv1.FleetCounts
	placements map[types.NamespacedName]*uplinkv1.PlacementStatus
}

// addFleets takes the fleets that may have changed. Nil is one that is gone.
func (r *reported) addFleets(message *uplinkv1.AgentMessage, changed map[types.NamespacedName]*hubv1.FleetCounts) {
	if r.fleets == nil {
		r.fleets = map[types.NamespacedName]*hubv1.FleetCounts{}
	}
	for key, counts := range changed {
		switch before := r.fleets[key]; {
		case counts == nil && before != nil:
			delete(r.fleets, key)
			message.RemovedFleets = append(message.RemovedFleets, nameOf(key))
		case counts != nil && !proto.Equal(counts, before):
			r.fleets[key] = counts
			message.Fleets = append(message.Fleets, counts)
		}
	}
}

// addPlacements takes every status.
func (r *reported) addPlacements(message *uplinkv1.AgentMessage, all []*uplinkv1.PlacementStatus) {
	before := r.placements
	r.placements = make(map[types.NamespacedName]*uplinkv1.PlacementStatus, len(all))
	for _, status := range all {
		key := types.NamespacedName{Namespace: status.GetNamespace(), Name: status.GetName()}
		if !proto.Equal(status, before[key]) {
			message.Placements = append(message.Placements, status)
		}
		r.placements[key] = status
		delete(before, key)
	}
	for key := range before {
		message.RemovedPlacements = append(message.RemovedPlacements, nameOf(key))
	}
}

func nameOf(key types.NamespacedName) *uplinkv1.Name {
	return &uplinkv1.Name{Namespace: key.Namespace, Name: key.Name}
}
