package router

import (
	"cmp"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
	"github.com/regatta-dev/regatta/policies/ranking"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// This file is the routing decision: pure functions of a survey.

// survey is everything that the decision for one request depends on.
type survey struct {
	route  *policies.RouteSpec
	offers []offer
	// latencyCap bounds the worst player's latency; 0 is no bound.
	latencyCap time.Duration
	// oneFleet says that an attempt is held to the fleet that was drawn.
	// Otherwise the selectors choose among the cluster's fleets.
	oneFleet bool
	// patient says that the request would rather wait than ask on the off chance.
	patient bool
}

// offer is one fleet in one cluster, as it stands for one request.
type offer struct {
	slot   *view.Slot
	counts *hubv1.FleetCounts
	// place numbers the cluster within the survey, from 0 and without gaps.
	place int
	fit
	// inFlight and waiting are other requests that come before this one.
	inFlight, waiting int32
	// granted are those in flight that had waited. Asking on the off chance could overtake them.
	granted int32
	// passed is why this request has already been turned away here.
	passed                standing
	up, cordoned, avoided bool
	// placed says that tier and weight come from a GlobalFleet.
	placed       bool
	tier, weight int32
	// share is the fleet's weight in the route.
	share   int32
	cost    float64
	latency ranking.Latency
}

// standing is how good an offer is. Lower is better.
type standing uint8

const (
	likely standing = iota
	// unsure: the selectors ask about labels that the hub does not see.
	unsure
	// promised: its Ready servers are all in flight, which may yet fail or turn
	// out to be re-allocations, so it is worth asking before giving up.
	promised
	avoided

	// The rest rule an offer out. The nearest miss comes first.
	unanswered
	overloaded
	tooFar
	empty
	cordoned
	silent
	mismatched
)

func (s standing) usable() bool { return s < unanswered }

func (o *offer) available() int32 { return max(o.ready-o.inFlight-o.waiting, 0) }

// excluded rules out an offer that would not do however many servers it had.
func (s *survey) excluded(o *offer) (standing, bool) {
	switch {
	case o.future == no && o.rejoin == no:
		return mismatched, true
	case !o.up:
		return silent, true
	case o.cordoned:
		return cordoned, true
	}
	return likely, false
}

func (s *survey) near(o *offer) bool { return s.latencyCap == 0 || o.latency.Within(s.latencyCap) }

// judge says how an offer stands for a server now.
func (s *survey) judge(o *offer) standing {
	if o.passed != likely {
		return o.passed
	}
	if why, out := s.excluded(o); out {
		return why
	}
	believed := o.rejoin
	if o.available() > 0 {
		believed = max(believed, o.fresh)
	}
	switch {
	case believed == no && (o.ready == 0 || o.waiting > 0 || o.granted > 0 || s.patient):
		return empty
	case !s.near(o):
		return tooFar
	case o.avoided:
		return avoided
	case believed == no:
		return promised
	case believed == maybe:
		return unsure
	}
	return likely
}

// judgeForWaiting says how an offer stands as the place to start a server.
func (s *survey) judgeForWaiting(o *offer) standing {
	if why, out := s.excluded(o); out {
		return why
	}
	inUse := o.counts.GetCounts().GetAllocated() + o.counts.GetCounts().GetReserved()
	switch {
	// Waiting here would keep from others the servers that this request cannot use.
	case o.future == no || (o.future == maybe && !s.oneFleet) || (o.passed == empty && o.ready > o.inFlight):
		return mismatched
	case !s.near(o):
		return tooFar
	case o.avoided:
		return avoided
	case inUse+o.inFlight+o.waiting >= o.counts.GetAutoscaler().GetMax() || o.counts.GetUnschedulable() > 0:
		return promised
	}
	return likely
}

// place is one cluster's offers, judged together.
type place struct {
	standing standing
	// lead is the offer whose tier and weight stand for the cluster.
	lead *offer
	// available sums the offers that are as good as the lead.
	available int32
}

// places judges each cluster by its best offers.
func (s *survey) places(judge func(*offer) standing) []place {
	places := make([]place, 0, len(s.offers))
	for i := range s.offers {
		o := &s.offers[i]
		own := place{standing: judge(o), lead: o, available: o.available()}
		if o.place == len(places) {
			places = append(places, own)
			continue
		}
		switch p := &places[o.place]; {
		case own.standing < p.standing:
			*p = own
		case own.standing == p.standing:
			p.available += own.available
			if cmp.Or(cmp.Compare(p.lead.share, o.share), cmp.Compare(o.first, p.lead.first)) < 0 {
				p.lead = o
			}
		}
	}
	return places
}

func (p *place) candidate() ranking.Candidate {
	weight := max(p.available, 1)
	if p.lead.placed {
		weight = p.lead.weight
	}
	return ranking.Candidate{
		Doubt: int(p.standing), Latency: p.lead.latency, Tier: p.lead.tier,
		Cost: p.lead.cost, Ready: p.available, Weight: float64(weight),
	}
}

// decision is where to ask, or why nowhere.
type decision struct {
	// offer is nil if none is usable; then standing is the nearest miss.
	offer    *offer
	standing standing
	// others says that another cluster could be asked next.
	others bool
}

// decide filters, then ranks the clusters, then draws a fleet in the winner.
func (s *survey) decide(judge func(*offer) standing, random func() float64) decision {
	places := s.places(judge)
	usable, nearest := places[:0], mismatched
	candidates := make([]ranking.Candidate, 0, len(places))
	for _, p := range places {
		nearest = min(nearest, p.standing)
		if p.standing.usable() {
			usable, candidates = append(usable, p), append(candidates, p.candidate())
		}
	}
	if len(usable) == 0 {
		return decision{standing: nearest}
	}
	winner := usable[ranking.Choose(s.route, candidates, random())]
	chosen := winner.lead
	if len(s.route.Fleets) > 1 {
		chosen = &s.offers[ranking.Draw(len(s.offers), func(i int) float64 {
			if o := &s.offers[i]; o.place == winner.lead.place && judge(o) == winner.standing {
				return float64(o.share)
			}
			return 0
		}, random())]
	}
	return decision{offer: chosen, standing: winner.standing, others: len(usable) > 1}
}
