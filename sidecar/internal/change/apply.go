// Package change applies the sdkrules to the server that a game sees: it refuses
// a call that breaks them, and predicts the server after any other.
package change

import (
	"maps"

	"github.com/regatta-dev/regatta/internal/sdkrules"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// Apply returns gs as it is after a metadata, counter or list call; any other
// call leaves it alone. It does not modify gs, and shares what did not change.
func Apply(gs *sdkpb.GameServer, call *sidecarv1.Call) *sdkpb.GameServer {
	next := Copy(gs)
	meta, status := next.ObjectMeta, next.Status
	switch c := call.GetChange().(type) {
	case *sidecarv1.Call_Label:
		meta.Labels = With(meta.Labels, sdkrules.Prefix+c.Label.GetKey(), c.Label.GetValue())
	case *sidecarv1.Call_Annotation:
		meta.Annotations = With(meta.Annotations, sdkrules.Prefix+c.Annotation.GetKey(), c.Annotation.GetValue())
	case *sidecarv1.Call_Counter:
		if counter, ok := status.Counters[c.Counter.GetName()]; ok {
			after, _ := sdkrules.Counter{Count: counter.GetCount(), Capacity: counter.GetCapacity()}.Apply(c.Counter)
			counter = &sdkpb.GameServer_Status_CounterStatus{Count: after.Count, Capacity: after.Capacity}
			status.Counters = With(status.Counters, c.Counter.GetName(), counter)
		}
	case *sidecarv1.Call_List:
		if list, ok := status.Lists[c.List.GetName()]; ok {
			after := sdkrules.List{Capacity: list.GetCapacity(), Values: list.GetValues()}.Apply(c.List)
			list = &sdkpb.GameServer_Status_ListStatus{Capacity: after.Capacity, Values: after.Values}
			status.Lists = With(status.Lists, c.List.GetName(), list)
		}
	}
	return next
}

// Copy returns a server whose metadata and status fields may be assigned to.
// Its maps and slices are still those of gs.
func Copy(gs *sdkpb.GameServer) *sdkpb.GameServer {
	meta, status := gs.GetObjectMeta(), gs.GetStatus()
	return &sdkpb.GameServer{
		ObjectMeta: &sdkpb.GameServer_ObjectMeta{
			Name:              meta.GetName(),
			Namespace:         meta.GetNamespace(),
			Uid:               meta.GetUid(),
			ResourceVersion:   meta.GetResourceVersion(),
			Generation:        meta.GetGeneration(),
			CreationTimestamp: meta.GetCreationTimestamp(),
			DeletionTimestamp: meta.GetDeletionTimestamp(),
			Annotations:       meta.GetAnnotations(),
			Labels:            meta.GetLabels(),
		},
		Spec: gs.GetSpec(),
		Status: &sdkpb.GameServer_Status{
			State:     status.GetState(),
			Address:   status.GetAddress(),
			Addresses: status.GetAddresses(),
			Ports:     status.GetPorts(),
			Counters:  status.GetCounters(),
			Lists:     status.GetLists(),
		},
	}
}

// With returns a copy of m in which key has the value.
func With[V any](m map[string]V, key string, value V) map[string]V {
	next := make(map[string]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}
