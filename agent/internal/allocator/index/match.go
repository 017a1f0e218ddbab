package index

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

// Matches reports whether every part of a defaulted, valid selector holds for the server.
func Matches(s *allocationv1.GameServerSelector, gs *agonesv1.GameServer) bool {
	if gs.Status.State != s.GameServerState || gs.DeletionTimestamp != nil {
		return false
	}
	for name, want := range s.Counters {
		counter, ok := gs.Status.Counters[name]
		if !ok || !within(counter.Count, want.MinCount, want.MaxCount) ||
			!within(counter.Capacity-counter.Count, want.MinAvailable, want.MaxAvailable) {
			return false
		}
	}
	for name, want := range s.Lists {
		list, ok := gs.Status.Lists[name]
		if !ok || !within(list.Capacity-int64(len(list.Values)), want.MinAvailable, want.MaxAvailable) ||
			want.ContainsValue != "" && !slices.Contains(list.Values, want.ContainsValue) {
			return false
		}
	}
	return MatchesLabels(&s.LabelSelector, gs.Labels)
}

// MatchesLabels reports whether a valid selector matches. Compiling it with
// apimachinery would validate it again, which costs more than a whole choice.
func MatchesLabels(s *metav1.LabelSelector, labels map[string]string) bool {
	for key, want := range s.MatchLabels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, present := labels[e.Key]
		found := present && (len(e.Values) == 0 || slices.Contains(e.Values, value))
		if wanted := e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists; found != wanted {
			return false
		}
	}
	return true
}

func within(value, least, most int64) bool { return value >= least && (most == 0 || value <= most) }
