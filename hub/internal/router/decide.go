package router

import (
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// This file is the routing decision: pure functions of a survey.

// survey is everything that the decision for one request depends on.
type survey struct {
	route  *policies.RouteSpec
	offers []offer
	// latencyCap bounds the worst player's latency; 0 is no bound.
	latencyCap time.Duration
	// horizon, unless it is 0, leaves out every region whose mean latency is not below it.
	horizon time.Duration
	// oneFleet says that an attempt is held to the fleet that was drawn.
	// Otherwise the selectors choose among the cluster's fleets.
	oneFleet bool
	// patient says that the request would rather wait than ask on the off chance.
	patient bool

	scratch
}

// scratch is memory that one decision leaves to the next. Nothing in it is read
// before it is written.
type scratch struct {
	judged     []place
	candidates []ranking.Candidate
	latencies  []ranking.Latency // by a roster's region
	numbers    []int             // by a seat's cluster: its place, from 1
}

// resized returns n elements of any value, in buffer if they fit.
func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// offer is one fleet in one cluster, as it stands for one request.
type offer struct {
	*seat

	counts *hubv1.FleetCounts
	// place numbers the cluster within the survey, from 0 and without gaps.
	place int
	fit
	// inFlight and waiting are other requests that come before this one.
	inFlight, waiting int32
	// granted are those in flight that had waited. Asking on the off chance could overtake them.
	granted int32
	// passed is why this request has already been turned away here.
	passed      standing
	up, avoided bool
	// share is the fleet's weight in the route.
	share   int32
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
	// lead is the index of the offer whose tier and weight stand for the cluster.
	lead int
	// available sums the offers that are as good as the lead.
	available int32
	standing  standing
}

// places judges each cluster by its best offers. The result is good until the next call.
func (s *survey) places(judge func(*offer) standing) []place {
	places := resized(s.judged, len(s.offers))[:0]
	for i := range s.offers {
		o := &s.offers[i]
		standing := judge(o)
		if o.place == len(places) {
			places = append(places, place{standing: standing, lead: i, available: o.available()})
			continue
		}
		switch p := &places[o.place]; {
		case standing < p.standing:
			*p = place{standing: standing, lead: i, available: o.available()}
		case standing == p.standing:
			p.available += o.available()
			if lead := &s.offers[p.lead]; lead.share < o.share || (lead.share == o.share && o.first < lead.first) {
				p.lead = i
			}
		}
	}
	s.judged = places
	return places
}

// describe fills in c, where returning one would cost a copy for every cluster.
func (s *survey) describe(p *place, c *ranking.Candidate) {
	lead, weight := &s.offers[p.lead], max(p.available, 1)
	if lead.placed {
		weight = lead.weight
	}
	c.Doubt, c.Latency, c.Tier = int(p.standing), lead.latency, lead.tier
	c.Cost, c.Ready, c.Weight = lead.cost, p.available, float64(weight)
}

// decision is where to ask, or why nowhere.
type decision struct {
	// offer is nil if none is usable; then standing is the nearest miss.
	offer    *offer
	standing standing
	// others says that another cluster could be asked next.
	others bool
}

// decide judges, then ranks the clusters, then draws a fleet in the winner.
func (s *survey) decide(judge func(*offer) standing, random func() float64) decision {
	places := s.places(judge)
	s.candidates = resized(s.candidates, len(places))
	usable, nearest := 0, mismatched
	for i := range places {
		p := &places[i]
		s.describe(p, &s.candidates[i])
		nearest = min(nearest, p.standing)
		if p.standing.usable() {
			usable++
		}
	}
	if usable == 0 {
		return decision{standing: nearest}
	}
	// Those that are ruled out have more doubt than any other, and so cannot win.
	winner := places[ranking.Choose(s.route, s.candidates, random())]
	chosen := &s.offers[winner.lead]
	if len(s.route.Fleets) > 1 {
		chosen = s.drawFleet(chosen.place, func(o *offer) bool { return judge(o) == winner.standing }, random())
	}
	return decision{offer: chosen, standing: winner.standing, others: usable > 1}
}

// drawFleet draws by the route's weights among a cluster's offers that are good enough.
func (s *survey) drawFleet(place int, good func(*offer) bool, roll float64) *offer {
	among := make([]*offer, 0, 8)
	for i := range s.offers {
		if o := &s.offers[i]; o.place == place && good(o) {
			among = append(among, o)
		}
	}
	return among[ranking.Draw(len(among), func(i int) float64 { return float64(among[i].share) }, roll)]
}
