package routing

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// match is what a report can say of whether a server, which the hub never sees, fits a selector.
type match uint8

const (
	matchNo match = iota
	// matchMaybe means that only the cluster can tell.
	matchMaybe
	matchYes
)

// Selectors are a request's selectors, laid out to be tested against many fleets.
// They are not safe for concurrent use.
type Selectors struct {
	list []selector
	// running says that one of them wants an Allocated server.
	running bool
	// byTemplate remembers the fit of one Ready server of each template that it has met.
	// It is nil if no selector asks about a label other than the fleet's name.
	byTemplate map[uint64]fit
}

type selector struct {
	*allocationv1.GameServerSelector

	// terms are its labels and its expressions.
	terms []metav1.LabelSelectorRequirement
	// running says that it wants an Allocated server.
	running bool
}

// Compile takes selectors that are valid.
func Compile(selectors []allocationv1.GameServerSelector) Selectors {
	var compiled Selectors
	for i := range selectors {
		s := selector{
			GameServerSelector: &selectors[i],
			terms:              slices.Clone(selectors[i].MatchExpressions),
			running:            selectors[i].GameServerState == agonesv1.StateAllocated,
		}
		for key, value := range s.MatchLabels {
			term := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}}
			s.terms = append(s.terms, term)
		}
		compiled.list = append(compiled.list, s)
		compiled.running = compiled.running || s.running
		if slices.ContainsFunc(s.terms, func(term metav1.LabelSelectorRequirement) bool { return term.Key != agonesv1.LabelFleet }) {
			compiled.byTemplate = map[uint64]fit{}
		}
	}
	return compiled
}

// fit is what one candidate has for a request. With more than four fields
// it would not be kept in registers, and a decision would take half as long again.
type fit struct {
	matches

	// ready counts the Ready servers that may match.
	ready int32
	// selector is the index of the earliest for which there may be a server.
	selector int
}

// matches says whether a Ready server matches, an Allocated one, and one that the fleet started now.
type matches struct{ fresh, running, future match }

// possible reports whether the fleet has a server that may match, or could start one.
func (f fit) possible() bool { return f.future != matchNo || f.running != matchNo }

// fit reads the candidate's report only if its summary will not do: among
// hundreds of clusters, fetching the reports from memory is most of a decision.
func (s *Selectors) fit(c *Candidate) fit {
	none := fit{selector: len(s.list)}
	switch {
	case s.running || !c.summary.hasRevisions:
	case s.byTemplate == nil:
		return s.add(none, c, nil, c.summary.ready, 0)
	case c.summary.template != 0:
		f, known := s.byTemplate[c.summary.template]
		if !known {
			f = s.add(none, c, c.report.GetRevisions()[0].GetLabels(), 1, 0)
			s.byTemplate[c.summary.template] = f
		}
		if c.summary.ready == 0 {
			none.future = f.future
			return none
		}
		f.ready *= c.summary.ready
		return f
	}
	return s.fitReport(c)
}

func (s *Selectors) fitReport(c *Candidate) fit {
	f := fit{selector: len(s.list)}
	for _, revision := range c.report.GetRevisions() {
		f = s.add(f, c, revision.GetLabels(), revision.GetReady(), revision.GetAllocated())
	}
	return f
}

// add returns f with those of a candidate's servers whose template has the given labels.
func (s *Selectors) add(f fit, c *Candidate, labels map[string]string, ready, allocated int32) fit {
	var matching int32
	for i := range s.list {
		selector := &s.list[i]
		switch m := selector.match(c.Fleet, labels); {
		case m == matchNo:
		case !selector.running:
			f.future = max(f.future, m)
			if ready > 0 {
				matching = ready
				f.fresh = max(f.fresh, m)
				f.selector = min(f.selector, i)
			}
		case allocated > 0 && selector.hasRoom(c.report):
			f.running = max(f.running, m)
			f.selector = min(f.selector, i)
		}
	}
	f.ready += matching
	return f
}

func (s *selector) match(fleet string, labels map[string]string) match {
	m := matchYes
	for i := range s.terms {
		term := &s.terms[i]
		if term.Key == agonesv1.LabelFleet {
			if !holds(term, fleet, fleet != "") {
				return matchNo
			}
			continue
		}
		if value, has := labels[term.Key]; !holds(term, value, has) {
			// A label can be added to any server, and changed by the game or by an allocation.
			if has && !s.running && !strings.HasPrefix(term.Key, agonesv1.SDKPrefix) {
				return matchNo
			}
			m = matchMaybe
		}
	}
	return m
}

// holds stands in for labels.Requirement, whose constructor would validate each term again for every request.
func holds(term *metav1.LabelSelectorRequirement, value string, has bool) bool {
	switch term.Operator {
	case metav1.LabelSelectorOpIn:
		return has && slices.Contains(term.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !has || !slices.Contains(term.Values, value)
	case metav1.LabelSelectorOpExists:
		return has
	default:
		return !has
	}
}

// hasRoom is false if the Allocated servers together lack what is asked of one.
func (s *selector) hasRoom(fleet *hubv1.FleetCounts) bool {
	enough := func(totals *hubv1.Totals, least int64) bool {
		return totals != nil && (least == 0 || totals.GetAllocatedCapacity()-totals.GetAllocatedCount() >= least)
	}
	for name, counter := range s.Counters {
		if !enough(fleet.GetCounters()[name], counter.MinAvailable) {
			return false
		}
	}
	for name, list := range s.Lists {
		if !enough(fleet.GetLists()[name], list.MinAvailable) {
			return false
		}
	}
	return true
}
