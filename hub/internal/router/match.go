package router

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// belief is what counts can say about servers that the hub never sees.
type belief uint8

const (
	no belief = iota
	// maybe means that only the cluster can tell.
	maybe
	yes
)

// selector is a GameServerSelector laid out to be tested against many fleets.
type selector struct {
	terms []metav1.LabelSelectorRequirement
	// rejoins says that it wants Allocated servers.
	rejoins bool
	source  *allocationv1.GameServerSelector
}

func compile(selectors []allocationv1.GameServerSelector) []selector {
	compiled := make([]selector, len(selectors))
	for i := range selectors {
		s := &selectors[i]
		compiled[i] = selector{terms: slices.Clone(s.MatchExpressions), rejoins: s.GameServerState == agonesv1.StateAllocated, source: s}
		for key, value := range s.MatchLabels {
			compiled[i].terms = append(compiled[i].terms, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
	}
	return compiled
}

// fit is what one fleet in one cluster has for a request.
type fit struct {
	// ready counts the Ready servers that may match.
	ready int32
	// fresh is whether one of those does, and rejoin whether an Allocated one does.
	fresh, rejoin belief
	// future is whether a server that the fleet started now would.
	future belief
	// first is the earliest selector for which there may be a server.
	first int
}

// fitter is fitOf for one fleet in cluster after cluster. They mostly run the
// same template, and then only the first one's labels need be read.
type fitter struct {
	fleet     string
	selectors []selector
	// rejoins says that the fit depends on more than a digest holds, and blind
	// that it does not depend on the labels.
	rejoins, blind bool
	// one is the fit of one Ready server, if labels is not 0 and is its labels' hash.
	labels uint64
	one    fit
}

func newFitter(fleet string, selectors []selector) fitter {
	f := fitter{fleet: fleet, selectors: selectors, blind: true}
	for i := range selectors {
		f.rejoins = f.rejoins || selectors[i].rejoins
		for _, term := range selectors[i].terms {
			f.blind = f.blind && term.Key == agonesv1.LabelFleet
		}
	}
	return f
}

// fit fills in to, where returning one would cost a copy for every cluster.
func (f *fitter) fit(stock view.Stock, to *fit) {
	if f.blind {
		stock.Labels = 1
	}
	if f.rejoins || stock.Ready < 0 || stock.Labels == 0 {
		*to = fitOf(f.selectors, stock.Counts)
		return
	}
	if stock.Labels != f.labels {
		f.learn(stock)
	}
	*to = f.one
	if to.ready *= stock.Ready; stock.Ready == 0 {
		to.fresh, to.first = no, len(f.selectors)
	}
}

func (f *fitter) learn(stock view.Stock) {
	one := &hubv1.Revision{Ready: 1}
	if !f.blind {
		one.Labels = stock.Counts.GetRevisions()[0].GetLabels()
	}
	f.labels, f.one = stock.Labels, fitOf(f.selectors, &hubv1.FleetCounts{Name: f.fleet, Revisions: []*hubv1.Revision{one}})
}

func fitOf(selectors []selector, fleet *hubv1.FleetCounts) fit {
	f := fit{first: len(selectors)}
	for _, revision := range fleet.GetRevisions() {
		counted := false
		for i := range selectors {
			s := &selectors[i]
			believed := s.matches(fleet.GetName(), revision)
			switch {
			case believed == no:
			case !s.rejoins:
				f.future = max(f.future, believed)
				if revision.GetReady() > 0 {
					f.fresh, f.first, counted = max(f.fresh, believed), min(f.first, i), true
				}
			case revision.GetAllocated() > 0 && s.hasRoom(fleet):
				f.rejoin, f.first = max(f.rejoin, believed), min(f.first, i)
			}
		}
		if counted {
			f.ready += revision.GetReady()
		}
	}
	return f
}

func (s *selector) matches(fleet string, revision *hubv1.Revision) belief {
	believed := yes
	for i := range s.terms {
		term := &s.terms[i]
		value, has := revision.GetLabels()[term.Key]
		// A label can be added to any server, and changed by the game or by an allocation.
		fixed := has && !s.rejoins && !strings.HasPrefix(term.Key, agonesv1.SDKPrefix)
		if term.Key == agonesv1.LabelFleet {
			value, has, fixed = fleet, fleet != "", true
		}
		if !holds(term, value, has) {
			if fixed {
				return no
			}
			believed = maybe
		}
	}
	return believed
}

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
	for name, counter := range s.source.Counters {
		if !enough(fleet.GetCounters()[name], counter.MinAvailable) {
			return false
		}
	}
	for name, list := range s.source.Lists {
		if !enough(fleet.GetLists()[name], list.MinAvailable) {
			return false
		}
	}
	return true
}
