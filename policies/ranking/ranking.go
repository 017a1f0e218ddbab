// Package ranking orders the clusters that could serve a request. Everything
// here is a pure function: time and chance are passed in.
package ranking

import (
	"math"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/policies"
)

// Candidate is what is known of one cluster, for one request.
type Candidate struct {
	// Doubt comes before every key: a candidate is behind all those with less.
	Doubt int
	// Latency is behind every measured one if it is not measured itself.
	Latency Latency
	Tier    int32
	Cost    float64
	// Ready is the number of servers that the request could have.
	Ready int32
	// Weight is its chance against the candidates that it ties with.
	Weight float64
}

// Choose returns the index of one of the best candidates, of which there must
// be at least one. Roll, from 0 up to but not 1, draws among them by weight.
func Choose(route *policies.RouteSpec, candidates []Candidate, roll float64) int {
	tied := best(route, candidates, indices(len(candidates)))
	return tied[Draw(len(tied), func(i int) float64 { return candidates[tied[i]].Weight }, roll)]
}

// Ranks returns each candidate's rank, from 1. Choose draws among those of
// rank 1, and would draw among those of rank 2 if they were gone.
func Ranks(route *policies.RouteSpec, candidates []Candidate) []int {
	ranks := make([]int, len(candidates))
	left := indices(len(candidates))
	for rank := 1; len(left) > 0; rank++ {
		for _, i := range best(route, candidates, slices.Clone(left)) {
			ranks[i] = rank
		}
		left = slices.DeleteFunc(left, func(i int) bool { return ranks[i] != 0 })
	}
	return ranks
}

// Draw returns one of n indices, each with a chance in proportion to its
// weight, or with equal chances if none has any weight.
func Draw(n int, weight func(i int) float64, roll float64) int {
	var total float64
	for i := range n {
		total += weight(i)
	}
	drawn, left := int(roll*float64(n)), roll*total
	for i := 0; i < n && left >= 0; i++ {
		if w := weight(i); w > 0 {
			drawn, left = i, left-w
		}
	}
	return drawn
}

// best narrows among, in place, key by key. Sorting would not do: with a
// tolerance, "as good as" is not transitive.
func best(route *policies.RouteSpec, candidates []Candidate, among []int) []int {
	narrow := func(tolerance float64, score func(*Candidate) float64) {
		least := math.Inf(1)
		for _, i := range among {
			least = min(least, score(&candidates[i]))
		}
		among = slices.DeleteFunc(among, func(i int) bool { return score(&candidates[i]) > least+tolerance })
	}
	narrow(0, func(c *Candidate) float64 { return float64(c.Doubt) })
	for _, key := range route.RankBy {
		switch key {
		case policies.RankLatency:
			narrow(float64(route.LatencyTolerance.Duration), func(c *Candidate) float64 { return c.Latency.score() })
		case policies.RankTier:
			narrow(0, func(c *Candidate) float64 { return float64(c.Tier) })
		case policies.RankCost:
			narrow(0, func(c *Candidate) float64 { return c.Cost })
		case policies.RankMostReady:
			narrow(0, func(c *Candidate) float64 { return -float64(c.Ready) })
		}
	}
	return among
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Latency is how far a group of players is from one region.
type Latency struct {
	// Measured says that there are players, and that each has measured the region.
	Measured    bool
	Mean, Worst time.Duration
}

func (l Latency) score() float64 {
	if !l.Measured {
		return math.Inf(1)
	}
	return float64(l.Mean)
}

// Measure returns the latency of each region that every player has measured.
func Measure(players []map[string]time.Duration) map[string]Latency {
	if len(players) == 0 {
		return nil
	}
	regions := make(map[string]Latency, len(players[0]))
	for region := range players[0] {
		latency := Latency{Measured: true}
		for _, player := range players {
			own, ok := player[region]
			latency = Latency{Measured: latency.Measured && ok, Mean: latency.Mean + own, Worst: max(latency.Worst, own)}
		}
		if latency.Measured {
			latency.Mean /= time.Duration(len(players))
			regions[region] = latency
		}
	}
	return regions
}

// Cap returns the bound on the worst player's latency once a request has waited
// so long. It reports false if the route has no cap, or the last has lapsed.
func Cap(route *policies.RouteSpec, waited time.Duration) (time.Duration, bool) {
	for _, step := range route.LatencyCaps {
		if step.Until.Duration == 0 || waited < step.Until.Duration {
			return step.Max.Duration, true
		}
	}
	return 0, false
}

// Within reports whether a cap is met. An unmeasured region meets none.
func (l Latency) Within(limit time.Duration) bool { return l.Measured && l.Worst <= limit }
