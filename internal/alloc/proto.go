package alloc

import (
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// The conversions in this file share maps and slices with their arguments.

// SpecFromProto returns the spec of a request, not yet defaulted. An enum value that
// is not known becomes its number, which validation then refuses.
func SpecFromProto(r *allocationpb.AllocationRequest) allocationv1.GameServerAllocationSpec {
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

// SpecToProto returns the request for a defaulted, valid spec. The expressions
// of a policy selector are lost: the message has no place for them.
func SpecToProto(namespace string, spec *allocationv1.GameServerAllocationSpec) *allocationpb.AllocationRequest {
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

func toSelector(s *allocationpb.GameServerSelector) allocationv1.GameServerSelector {
	return allocationv1.GameServerSelector{
		LabelSelector: metav1.LabelSelector{
			MatchLabels:      s.GetMatchLabels(),
			MatchExpressions: mapSlice(s.GetMatchExpressions(), toExpression),
		},
		GameServerState: toState(s.GetGameServerState()),
		Counters: mapValues(s.GetCounters(), func(c *allocationpb.CounterSelector) allocationv1.CounterSelector {
			return allocationv1.CounterSelector{
				MinCount: c.GetMinCount(), MaxCount: c.GetMaxCount(),
				MinAvailable: c.GetMinAvailable(), MaxAvailable: c.GetMaxAvailable(),
			}
		}),
		Lists: mapValues(s.GetLists(), func(l *allocationpb.ListSelector) allocationv1.ListSelector {
			return allocationv1.ListSelector{ContainsValue: l.GetContainsValue(), MinAvailable: l.GetMinAvailable(), MaxAvailable: l.GetMaxAvailable()}
		}),
	}
}

func fromSelector(s allocationv1.GameServerSelector) *allocationpb.GameServerSelector {
	selector := &allocationpb.GameServerSelector{
		MatchLabels:      s.MatchLabels,
		MatchExpressions: mapSlice(s.MatchExpressions, fromExpression),
		Counters: mapValues(s.Counters, func(c allocationv1.CounterSelector) *allocationpb.CounterSelector {
			return &allocationpb.CounterSelector{
				MinCount: c.MinCount, MaxCount: c.MaxCount,
				MinAvailable: c.MinAvailable, MaxAvailable: c.MaxAvailable,
			}
		}),
		Lists: mapValues(s.Lists, func(l allocationv1.ListSelector) *allocationpb.ListSelector {
			return &allocationpb.ListSelector{ContainsValue: l.ContainsValue, MinAvailable: l.MinAvailable, MaxAvailable: l.MaxAvailable}
		}),
	}
	if s.GameServerState == agonesv1.StateAllocated {
		selector.GameServerState = allocationpb.GameServerSelector_ALLOCATED
	}
	return selector
}

func toState(state allocationpb.GameServerSelector_GameServerState) agonesv1.GameServerState {
	switch state {
	case allocationpb.GameServerSelector_READY:
		return agonesv1.StateReady
	case allocationpb.GameServerSelector_ALLOCATED:
		return agonesv1.StateAllocated
	default:
		return agonesv1.GameServerState(state.String())
	}
}

func toExpression(e *allocationpb.LabelMatchExpressions) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: e.GetKey(), Operator: metav1.LabelSelectorOperator(e.GetOperator().String()), Values: e.GetValues()}
}

func fromExpression(e metav1.LabelSelectorRequirement) *allocationpb.LabelMatchExpressions {
	operator := allocationpb.LabelMatchExpressions_Operator_value[string(e.Operator)]
	return &allocationpb.LabelMatchExpressions{Key: e.Key, Operator: allocationpb.LabelMatchExpressions_Operator(operator), Values: e.Values}
}

// StatusToProto returns the response for an Allocated status.
func StatusToProto(s *allocationv1.GameServerAllocationStatus) *allocationpb.AllocationResponse {
	r := &allocationpb.AllocationResponse{
		GameServerName: s.GameServerName,
		Address:        s.Address,
		NodeName:       s.NodeName,
		Source:         s.Source,
		Ports: mapSlice(s.Ports, func(p agonesv1.GameServerStatusPort) *allocationpb.AllocationResponse_GameServerStatusPort {
			return &allocationpb.AllocationResponse_GameServerStatusPort{Name: p.Name, Port: p.Port}
		}),
		Addresses: mapSlice(s.Addresses, func(a corev1.NodeAddress) *allocationpb.AllocationResponse_GameServerStatusAddress {
			return &allocationpb.AllocationResponse_GameServerStatusAddress{Type: string(a.Type), Address: a.Address}
		}),
		Counters: mapValues(s.Counters, func(c agonesv1.CounterStatus) *allocationpb.AllocationResponse_CounterStatus {
			return &allocationpb.AllocationResponse_CounterStatus{Count: wrapperspb.Int64(c.Count), Capacity: wrapperspb.Int64(c.Capacity)}
		}),
		Lists: mapValues(s.Lists, func(l agonesv1.ListStatus) *allocationpb.AllocationResponse_ListStatus {
			return &allocationpb.AllocationResponse_ListStatus{Values: l.Values, Capacity: wrapperspb.Int64(l.Capacity)}
		}),
	}
	if s.Metadata != nil {
		r.Metadata = &allocationpb.AllocationResponse_GameServerMetadata{Labels: s.Metadata.Labels, Annotations: s.Metadata.Annotations}
	}
	return r
}

// StatusFromProto returns the Allocated status that a response stands for.
func StatusFromProto(r *allocationpb.AllocationResponse) allocationv1.GameServerAllocationStatus {
	s := allocationv1.GameServerAllocationStatus{
		State:          allocationv1.Allocated,
		GameServerName: r.GetGameServerName(),
		Address:        r.GetAddress(),
		NodeName:       r.GetNodeName(),
		Source:         r.GetSource(),
		Ports: mapSlice(r.GetPorts(), func(p *allocationpb.AllocationResponse_GameServerStatusPort) agonesv1.GameServerStatusPort {
			return agonesv1.GameServerStatusPort{Name: p.GetName(), Port: p.GetPort()}
		}),
		Addresses: mapSlice(r.GetAddresses(), func(a *allocationpb.AllocationResponse_GameServerStatusAddress) corev1.NodeAddress {
			return corev1.NodeAddress{Type: corev1.NodeAddressType(a.GetType()), Address: a.GetAddress()}
		}),
		Counters: mapValues(r.GetCounters(), func(c *allocationpb.AllocationResponse_CounterStatus) agonesv1.CounterStatus {
			return agonesv1.CounterStatus{Count: c.GetCount().GetValue(), Capacity: c.GetCapacity().GetValue()}
		}),
		Lists: mapValues(r.GetLists(), func(l *allocationpb.AllocationResponse_ListStatus) agonesv1.ListStatus {
			return agonesv1.ListStatus{Values: l.GetValues(), Capacity: l.GetCapacity().GetValue()}
		}),
	}
	if m := r.GetMetadata(); m != nil {
		s.Metadata = &allocationv1.Metadata{Labels: m.GetLabels(), Annotations: m.GetAnnotations()}
	}
	return s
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

// PlayersFromProto reads the players of a request.
func PlayersFromProto(messages []*hubv1.Player) (players []Player) {
	for _, message := range messages {
		player := Player{ID: message.GetId(), Latencies: make(map[string]time.Duration, len(message.GetLatencies()))}
		for region, latency := range message.GetLatencies() {
			player.Latencies[region] = latency.AsDuration()
		}
		players = append(players, player)
	}
	return players
}
