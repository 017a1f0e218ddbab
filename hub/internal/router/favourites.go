package router

import (
	"math"
	"sort"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
)

// The commonest request names one placed fleet and no latencies. It ends in a draw,
// by weights that only the policies change, among the clusters of the lowest tier
// that are likely to serve it. So the draw can come first. If the cluster drawn is
// likely, no other need be read; if not, the full decision draws afresh. Each likely
// cluster's chance is then in proportion to its weight, exactly as it is there.

// favourite is a seat of a fleet's lowest open tier.
type favourite struct {
	seat int32
	// reach sums its weight and those of the favourites before it.
	reach int32
}

// favouritesOf returns none if counts have a say in the weights.
func favouritesOf(seats []seat) (favourites []favourite) {
	lowest, reach := int32(math.MaxInt32), int32(0)
	for _, s := range seats {
		if !s.cordoned {
			lowest = min(lowest, s.tier)
		}
	}
	for i, s := range seats {
		if s.cordoned || s.tier > lowest {
			continue
		}
		if !s.placed {
			return nil
		}
		reach += s.weight
		favourites = append(favourites, favourite{seat: int32(i), reach: reach})
	}
	return favourites
}

// drawFavourite decides without a full survey, if it can. It leaves in s the one offer that it chose.
func (j *job) drawFavourite(s *survey, rosters *rosters, now time.Time, random func() float64) (decision, bool) {
	names := j.NamedFleets()
	if j.Route != "" || len(names) != 1 || len(j.latencies) > 0 || len(j.passes) > 0 || j.waiter != nil {
		return decision{}, false
	}
	fleet := rosters.of(view.Key{Namespace: j.Namespace, Name: names[0]})
	if len(fleet.favourites) == 0 {
		return decision{}, false
	}
	roll := int32(random() * float64(fleet.favourites[len(fleet.favourites)-1].reach))
	drawn := int(fleet.favourites[sort.Search(len(fleet.favourites)-1, func(i int) bool { return fleet.favourites[i].reach > roll })].seat)

	j.beginSurvey(s, now)
	j.readLatencies(s, fleet)
	fitter := newFitter(names[0], j.selectors)
	judge := func(seat int) standing {
		s.readSeats(fleet.seats[seat:seat+1], &fitter, 1, now)
		return s.judge(&s.offers[len(s.offers)-1])
	}
	if judge(drawn) != likely {
		return decision{}, false
	}
	others := false
	for step := 1; step < len(fleet.seats) && !others; step++ {
		others = judge((drawn + step) % len(fleet.seats)).usable()
		s.offers = s.offers[:1]
	}
	return decision{offer: &s.offers[0], standing: likely, others: others}, true
}
