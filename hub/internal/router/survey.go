package router

import (
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// A waiting request asks again a cluster that turned it away: soon if the counts
// there have changed, and later in any case, since counts do not show labels.
const (
	askAgainSoon  = 100 * time.Millisecond
	askAgainLater = time.Second
)

// pass records that a fleet in a cluster turned a request away.
type pass struct {
	why    standing
	counts *hubv1.FleetCounts // the report that had promised better
	at     time.Time
}

func (p pass) lapsed(counts *hubv1.FleetCounts, now time.Time) bool {
	age := now.Sub(p.at)
	return age >= askAgainLater || (age >= askAgainSoon && counts != p.counts)
}

// wantedFleet is one of the fleets that a request may be served from.
type wantedFleet struct {
	name  string
	share int32
}

// survey reads the view and the policies into s, whose memory it reuses. That is
// the decision's only input.
func (j *job) survey(s *survey, rosters *rosters, now time.Time) error {
	if err := j.readRoute(s, rosters, now); err != nil {
		return err
	}
	j.readOffers(s, rosters, now)
	return nil
}

// readRoute begins a survey, with no offers.
func (j *job) readRoute(s *survey, rosters *rosters, now time.Time) error {
	j.beginSurvey(s, now)
	if j.Route != "" {
		route, ok := rosters.policy.Route(j.Namespace, j.Route)
		if !ok {
			return alloc.ReasonRouteNotFound.Errorf("namespace %s has no AllocationRoute named %s", j.Namespace, j.Route)
		}
		s.route = &route.Spec
	}
	if len(j.Players) > 0 {
		s.latencyCap, _ = ranking.Cap(s.route, j.Waited+now.Sub(j.started))
	}
	return nil
}

func (j *job) readOffers(s *survey, rosters *rosters, now time.Time) {
	fleets := j.wantedFleets(s.route)
	for _, fleet := range fleets {
		roster, fitter := rosters.of(view.Key{Namespace: j.Namespace, Name: fleet.name}), newFitter(fleet.name, j.selectors)
		j.readLatencies(s, roster)
		s.readSeats(roster.seats, &fitter, fleet.share, now)
	}
	if len(fleets) > 1 {
		s.numberPlaces()
	}
	if len(j.passes) > 0 {
		j.readPasses(s, now)
	}
}

func (j *job) beginSurvey(s *survey, now time.Time) {
	*s = survey{
		route: &j.router.noRoute, oneFleet: j.Route != "" || j.Fleet != "", patient: now.Before(j.waitUntil),
		offers: s.offers[:0], scratch: s.scratch,
	}
}

func (j *job) readLatencies(s *survey, fleet roster) {
	s.latencies = resized(s.latencies, len(fleet.regions))
	for i, region := range fleet.regions {
		s.latencies[i] = j.latencies[region]
	}
}

// readSeats adds offers from the roster whose latencies were read last. It may run for
// every cluster in a request, so it looks nothing up and allocates nothing.
func (s *survey) readSeats(seats []seat, fitter *fitter, share int32, now time.Time) {
	offers := slices.Grow(s.offers, len(seats))
	for i := range seats {
		seat, latency := &seats[i], &s.latencies[seats[i].region]
		if s.horizon > 0 && (!latency.Measured || latency.Mean >= s.horizon) {
			continue
		}
		offers = offers[:len(offers)+1]
		o := &offers[len(offers)-1]
		o.seat, o.place, o.share, o.passed, o.latency = seat, len(offers)-1, share, likely, *latency
		// These are read in the order that a request passes through them. One that moves
		// on between two reads is then seen twice, where another order would miss it.
		o.waiting, o.granted, o.inFlight = seat.slot.Waiting.Load(), seat.slot.Granted.Load(), seat.slot.InFlight.Load()
		stock := seat.slot.Stock()
		o.counts = stock.Counts
		fitter.fit(stock, &o.fit)
		o.up, o.avoided = seat.member.Up(), seat.member.Avoided(now)
	}
	s.offers = offers
}

// numberPlaces gives the offers of one cluster one place.
func (s *survey) numberPlaces() {
	numbers, count := s.numbers[:0], 0
	for i := range s.offers {
		o := &s.offers[i]
		for int(o.cluster) >= len(numbers) {
			numbers = append(numbers, 0)
		}
		if numbers[o.cluster] == 0 {
			count++
			numbers[o.cluster] = count
		}
		o.place = numbers[o.cluster] - 1
	}
	s.numbers = numbers
}

func (j *job) readPasses(s *survey, now time.Time) {
	for i := range s.offers {
		o := &s.offers[i]
		if p, ok := j.passes[o.slot]; ok && (j.waiter == nil || !p.lapsed(o.counts, now)) {
			o.passed = p.why
		}
	}
}

func (j *job) wantedFleets(route *policies.RouteSpec) []wantedFleet {
	var fleets []wantedFleet
	if j.Route != "" {
		for _, fleet := range route.Fleets {
			if *fleet.Weight > 0 {
				fleets = append(fleets, wantedFleet{fleet.Name, *fleet.Weight})
			}
		}
		return fleets
	}
	names := j.NamedFleets()
	if names == nil {
		names = j.router.opts.View.FleetNames(j.Namespace)
	}
	for _, name := range names {
		fleets = append(fleets, wantedFleet{name, 1})
	}
	return fleets
}
