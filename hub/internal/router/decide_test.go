package router

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/policies"
)

// ready is an offer of n matching servers in a cluster of its own.
func ready(n int32, changes ...func(*offer)) offer {
	o := offer{seat: &seat{}, up: true, share: 1, fit: fit{ready: n, future: yes}, latency: ranking.Latency{Measured: true}}
	if n > 0 {
		o.fresh = yes
	}
	for _, change := range changes {
		change(&o)
	}
	return o
}

func surveyOf(offers ...offer) *survey {
	for i := range offers {
		offers[i].place = i
	}
	return &survey{route: &policies.RouteSpec{RankBy: []policies.RankKey{policies.RankTier}}, offers: offers, latencyCap: time.Second}
}

func TestDecide(t *testing.T) {
	const nowhere = -1
	var (
		overflow = func(o *offer) { o.tier = 1 }
		inFlight = func(o *offer) { o.inFlight = o.ready }
		awaited  = func(o *offer) { o.waiting = o.ready }
		granted  = func(o *offer) { o.inFlight, o.granted = o.ready, o.ready }
		avoid    = func(o *offer) { o.avoided = true }
		unseen   = func(o *offer) { o.fresh = maybe }
		down     = func(o *offer) { o.up = false }
		closed   = func(o *offer) { o.cordoned = true }
		far      = func(o *offer) { o.latency.Worst = time.Hour }
		busy     = func(o *offer) { o.passed = overloaded }
	)
	for name, tc := range map[string]struct {
		offers   []offer
		want     int
		standing standing
	}{
		"the lower tier serves while it has a server":    {[]offer{ready(9, overflow), ready(1)}, 1, likely},
		"servers in flight are not counted":              {[]offer{ready(1, overflow), ready(5, inFlight)}, 0, likely},
		"but are asked for when nothing else is left":    {[]offer{ready(0), ready(5, inFlight)}, 1, promised},
		"servers that others wait for never are":         {[]offer{ready(5, awaited)}, nowhere, empty},
		"even once their turn has come":                  {[]offer{ready(5, granted)}, nowhere, empty},
		"room in a running match is capacity":            {[]offer{ready(0, func(o *offer) { o.rejoin = yes })}, 0, likely},
		"a sure match beats a possible one":              {[]offer{ready(9, unseen), ready(1, overflow)}, 1, likely},
		"an avoided cluster comes last":                  {[]offer{ready(9, avoid), ready(1, overflow, unseen)}, 1, unsure},
		"but is better than nothing":                     {[]offer{ready(9, avoid), ready(0)}, 0, avoided},
		"silent and cordoned clusters are never asked":   {[]offer{ready(9, down), ready(9, closed)}, nowhere, cordoned},
		"an empty cluster is the answer beside a silent": {[]offer{ready(9, down), ready(0)}, nowhere, empty},
		"servers that are too far are the nearer miss":   {[]offer{ready(0), ready(9, far)}, nowhere, tooFar},
		"an empty cluster is not too far":                {[]offer{ready(0, far)}, nowhere, empty},
		"a busy cluster is not reported as empty":        {[]offer{ready(0), ready(9, busy)}, nowhere, overloaded},
	} {
		t.Run(name, func(t *testing.T) {
			s := surveyOf(tc.offers...)
			d, got := s.decide(s.judge, func() float64 { return 0.5 }), nowhere
			if d.offer != nil {
				got = d.offer.place
			}
			if got != tc.want || d.standing != tc.standing {
				t.Errorf("chose %d with standing %d, want %d with %d", got, d.standing, tc.want, tc.standing)
			}
		})
	}
}

func TestDrawsFollowTheWeights(t *testing.T) {
	placed := func(weight int32) func(*offer) { return func(o *offer) { o.placed, o.weight = true, weight } }
	share := func(share int32) func(*offer) { return func(o *offer) { o.share = share } }
	// Offers 0 and 2 are in one cluster, and 1 and 3 in another.
	canary := func(offers ...offer) *survey {
		s := surveyOf(offers...)
		s.route.Fleets = make([]policies.RouteFleet, 2)
		s.offers[2].place, s.offers[3].place = 0, 1
		return s
	}
	for name, tc := range map[string]struct {
		survey *survey
		want   []float64
	}{
		"placed fleets by placement weight": {surveyOf(ready(1, placed(3)), ready(50, placed(1))), []float64{.75, .25}},
		"other fleets by Ready count":       {surveyOf(ready(1), ready(9)), []float64{.1, .9}},
		"the place first, then the route's fleets there": {
			canary(ready(1, placed(1), share(9)), ready(1, placed(1), share(9)), ready(50, placed(7)), ready(0)),
			[]float64{.45, .5, .05, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const draws = 10000
			s, random, drawn := tc.survey, rand.New(rand.NewPCG(1, 2)), map[*offer]float64{}
			for range draws {
				drawn[s.decide(s.judge, random.Float64).offer] += 1.0 / draws
			}
			for i, want := range tc.want {
				if got := drawn[&s.offers[i]]; math.Abs(got-want) > 0.02 {
					t.Errorf("offer %d got %.3f of the draws, want %.2f", i, got, want)
				}
			}
		})
	}
}
