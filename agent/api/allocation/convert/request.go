// Package convert translates between the allocator service's messages and
// GameServerAllocation. Results share maps and slices with their arguments.
package convert

import (
	"google.golang.org/protobuf/types/known/wrapperspb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// ToSpec returns the spec of a request, not yet defaulted. An enum value that
// is not known becomes its number, which validation then refuses.
func ToSpec(r *allocationpb.AllocationRequest) allocationv1.GameServerAllocationSpec {
	metadata := r.GetMetadata()
	if metadata == nil {
		metadata = r.GetMetaPatch()
	}
	spec := allocationv1.GameServerAllocationSpec{
		MultiClusterSetting: allocationv1.MultiClusterSetting{
			Enabled:        r.GetMultiClusterSetting().GetEnabled(),
			PolicySelector: metav1.LabelSelector{MatchLabels: r.GetMultiClusterSetting().GetPolicySelector().GetMatchLabels()},
		},
		Selectors:  mapSlice(r.GetGameServerSelectors(), toSelector),
		Preferred:  mapSlice(r.GetPreferredGameServerSelectors(), toSelector), //nolint:staticcheck // older clients send it
		Scheduling: agonesv1.SchedulingStrategy(r.GetScheduling().String()),
		Priorities: mapSlice(r.GetPriorities(), toPriority),
		Metadata:   allocationv1.Metadata{Labels: metadata.GetLabels(), Annotations: metadata.GetAnnotations()},
		Counters:   mapValues(r.GetCounters(), toCounterAction),
		Lists:      mapValues(r.GetLists(), toListAction),
	}
	if required := r.GetRequiredGameServerSelector(); required != nil { //nolint:staticcheck // older clients send it
		spec.Required = toSelector(required)
	}
	return spec
}

// ToRequest returns the request for a defaulted, valid spec. The expressions
// of a policy selector are lost: the message has no place for them.
func ToRequest(namespace string, spec *allocationv1.GameServerAllocationSpec) *allocationpb.AllocationRequest {
	r := &allocationpb.AllocationRequest{
		Namespace:           namespace,
		GameServerSelectors: mapSlice(spec.Selectors, fromSelector),
		Scheduling:          allocationpb.AllocationRequest_SchedulingStrategy(allocationpb.AllocationRequest_SchedulingStrategy_value[string(spec.Scheduling)]),
		Priorities:          mapSlice(spec.Priorities, fromPriority),
		Metadata:            &allocationpb.MetaPatch{Labels: spec.Metadata.Labels, Annotations: spec.Metadata.Annotations},
		Counters:            mapValues(spec.Counters, fromCounterAction),
		Lists:               mapValues(spec.Lists, fromListAction),
	}
	if setting := spec.MultiClusterSetting; setting.Enabled {
		r.MultiClusterSetting = &allocationpb.MultiClusterSetting{
			Enabled:        true,
			PolicySelector: &allocationpb.LabelSelector{MatchLabels: setting.PolicySelector.MatchLabels},
		}
	}
	return r
}

func toPriority(p *allocationpb.Priority) agonesv1.Priority {
	return agonesv1.Priority{
		Type:  agonesv1.PriorityType(p.GetType().String()),
		Key:   p.GetKey(),
		Order: agonesv1.PriorityOrder(p.GetOrder().String()),
	}
}

func fromPriority(p agonesv1.Priority) *allocationpb.Priority {
	return &allocationpb.Priority{
		Type:  allocationpb.Priority_Type(allocationpb.Priority_Type_value[string(p.Type)]),
		Key:   p.Key,
		Order: allocationpb.Priority_Order(allocationpb.Priority_Order_value[string(p.Order)]),
	}
}

func toCounterAction(a *allocationpb.CounterAction) allocationv1.CounterAction {
	action := allocationv1.CounterAction{Amount: unwrap(a.GetAmount()), Capacity: unwrap(a.GetCapacity())}
	if a.GetAction() != nil {
		action.Action = new(a.GetAction().GetValue())
	}
	return action
}

func fromCounterAction(a allocationv1.CounterAction) *allocationpb.CounterAction {
	action := &allocationpb.CounterAction{Amount: wrap(a.Amount), Capacity: wrap(a.Capacity)}
	if a.Action != nil {
		action.Action = wrapperspb.String(*a.Action)
	}
	return action
}

func toListAction(a *allocationpb.ListAction) allocationv1.ListAction {
	return allocationv1.ListAction{AddValues: a.GetAddValues(), Capacity: unwrap(a.GetCapacity()), DeleteValues: a.GetDeleteValues()}
}

func fromListAction(a allocationv1.ListAction) *allocationpb.ListAction {
	return &allocationpb.ListAction{AddValues: a.AddValues, Capacity: wrap(a.Capacity), DeleteValues: a.DeleteValues}
}

func unwrap(v *wrapperspb.Int64Value) *int64 {
	if v == nil {
		return nil
	}
	return new(v.GetValue())
}

func wrap(v *int64) *wrapperspb.Int64Value {
	if v == nil {
		return nil
	}
	return wrapperspb.Int64(*v)
}

func mapSlice[A, B any](in []A, f func(A) B) []B {
	if len(in) == 0 {
		return nil
	}
	out := make([]B, len(in))
	for i, v := range in {
		out[i] = f(v)
	}
	return out
}

func mapValues[A, B any](in map[string]A, f func(A) B) map[string]B {
	if len(in) == 0 {
		return nil
	}
	out := make(map[string]B, len(in))
	for key, v := range in {
		out[key] = f(v)
	}
	return out
}
