// Package change holds the rules for a game's calls: which are accepted, and
// what the GameServer looks like after them.
package change

import (
	"maps"
	"slices"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// Prefix starts the stored key of every label and annotation that a game sets.
const Prefix = "agones.dev/sdk-"

// Apply returns gs as it is after a metadata, counter or list call; any other
// call leaves it alone. It does not modify gs, and shares what did not change.
func Apply(gs *sdkpb.GameServer, call *sidecarv1.Call) *sdkpb.GameServer {
	next := Copy(gs)
	meta, status := next.ObjectMeta, next.Status
	switch c := call.GetChange().(type) {
	case *sidecarv1.Call_Label:
		meta.Labels = With(meta.Labels, Prefix+c.Label.GetKey(), c.Label.GetValue())
	case *sidecarv1.Call_Annotation:
		meta.Annotations = With(meta.Annotations, Prefix+c.Annotation.GetKey(), c.Annotation.GetValue())
	case *sidecarv1.Call_Counter:
		if counter, ok := status.Counters[c.Counter.GetName()]; ok {
			status.Counters = With(status.Counters, c.Counter.GetName(), changedCounter(counter, c.Counter))
		}
	case *sidecarv1.Call_List:
		if list, ok := status.Lists[c.List.GetName()]; ok {
			status.Lists = With(status.Lists, c.List.GetName(), changedList(list, c.List))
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

func changedCounter(counter *sdkpb.GameServer_Status_CounterStatus, c *sidecarv1.CounterChange) *sdkpb.GameServer_Status_CounterStatus {
	count, capacity := counter.GetCount(), counter.GetCapacity()
	if c.Capacity != nil {
		capacity = c.GetCapacity()
	}
	if c.Count != nil {
		count = c.GetCount()
	}
	count = min(count, capacity)
	// Bounding the difference, not the sum, cannot overflow.
	count += min(max(c.GetDifference(), -count), capacity-count)
	return &sdkpb.GameServer_Status_CounterStatus{Count: count, Capacity: capacity}
}

func changedList(list *sdkpb.GameServer_Status_ListStatus, c *sidecarv1.ListChange) *sdkpb.GameServer_Status_ListStatus {
	values, capacity := slices.Clone(list.GetValues()), list.GetCapacity()
	if c.Capacity != nil {
		capacity = c.GetCapacity()
	}
	if c.Replace != nil {
		values = distinct(c.GetReplace().GetValues())
	}
	if c.Remove != nil {
		values = slices.DeleteFunc(values, func(v string) bool { return v == c.GetRemove() })
	}
	if c.Add != nil && !slices.Contains(values, c.GetAdd()) {
		values = append(values, c.GetAdd())
	}
	return &sdkpb.GameServer_Status_ListStatus{Capacity: capacity, Values: values[:min(int64(len(values)), capacity)]}
}

func distinct(values []string) []string {
	seen := make(map[string]bool, len(values))
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool {
		repeat := seen[v]
		seen[v] = true
		return repeat
	})
}
