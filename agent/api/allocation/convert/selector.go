package convert

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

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
