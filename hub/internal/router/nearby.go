package router

import (
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
)

// Where latency ranks first, a likely cluster in the nearest region beats every cluster
// that is further away by more than the tolerance. So those need not be read.

// decideNearby decides just as a full survey would, if the nearest regions are enough for that.
func (j *job) decideNearby(s *survey, rosters *rosters, now time.Time, random func() float64) (decision, bool) {
	if len(j.latencies) == 0 || j.waiter != nil || j.readRoute(s, rosters, now) != nil || slices.Index(s.route.RankBy, policies.RankLatency) != 0 {
		return decision{}, false
	}
	nearest := j.nearest(s.route, rosters)
	s.horizon = nearest.Mean + s.route.LatencyTolerance.Duration + 1
	j.readOffers(s, rosters, now)
	if !slices.ContainsFunc(s.offers, func(o offer) bool { return o.latency.Mean == nearest.Mean && s.judge(&o) == likely }) {
		return decision{}, false
	}
	d := s.decide(s.judge, random)
	return d, d.others // or else only a full survey can tell whether there are any
}

// nearest returns the latency of the nearest measured region that has a wanted fleet, if there is one.
func (j *job) nearest(route *policies.RouteSpec, rosters *rosters) (nearest ranking.Latency) {
	for _, fleet := range j.wantedFleets(route) {
		for _, region := range rosters.of(view.Key{Namespace: j.Namespace, Name: fleet.name}).regions {
			if latency := j.latencies[region]; latency.Measured && (!nearest.Measured || latency.Mean < nearest.Mean) {
				nearest = latency
			}
		}
	}
	return nearest
}
