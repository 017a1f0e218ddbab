package match

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxSelectorBytes bounds what every cluster is asked to parse.
const maxSelectorBytes = 4096

// Filter is a checked MatchFilter, held to the namespaces that its caller may see.
type Filter struct {
	*hubv1.MatchFilter

	// Namespaces is empty if the caller may see all.
	Namespaces []string
	selector   labels.Selector
}

// NewFilter checks a filter, which may be nil.
func NewFilter(f *hubv1.MatchFilter, namespaces []string) (Filter, error) {
	if size := len(f.GetLabelSelector()); size > maxSelectorBytes {
		return Filter{}, fmt.Errorf("labelSelector has %d bytes, and the limit is %d", size, maxSelectorBytes)
	}
	selector, err := labels.Parse(f.GetLabelSelector())
	if err != nil {
		return Filter{}, fmt.Errorf("read labelSelector: %w", err)
	}
	return Filter{MatchFilter: f, Namespaces: namespaces, selector: selector}, nil
}

// Holds reports whether the filter selects a match.
func (f Filter) Holds(m *hubv1.Match) bool {
	latest := m.GetStartedAt()
	if m.GetState() == hubv1.Match_ENDED {
		latest = m.GetEndedAt()
	}
	return (len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, m.GetNamespace())) &&
		unsetOr(f.GetId(), m.GetId()) &&
		unsetOr(f.GetNamespace(), m.GetNamespace()) &&
		unsetOr(f.GetFleet(), m.GetFleet()) &&
		unsetOr(f.GetCluster(), m.GetCluster()) &&
		unsetOr(f.GetBuild(), m.GetBuild()) &&
		unsetOr(f.GetState(), m.GetState()) &&
		unsetOr(f.GetCause(), m.GetEnd().GetCause()) &&
		(f.GetSince() == nil || !latest.AsTime().Before(f.GetSince().AsTime())) &&
		(f.GetRequestId() == "" || slices.Contains(RequestIDs(m), f.GetRequestId())) &&
		(f.GetPlayer() == "" || slices.Contains(PlayerIDs(m), f.GetPlayer())) &&
		f.selector.Matches(labels.Set(m.GetLabels()))
}

func unsetOr[T comparable](want, got T) bool {
	var unset T
	return want == unset || want == got
}
