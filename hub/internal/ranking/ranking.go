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
	var room [512]int32 // spares the heap, for as many clusters as a hub is made for
	tied := best(route, candidates, indices(room[:0], len(candidates)))
	return int(tied[Draw(len(tied), func(i int) float64 { return candidates[tied[i]].Weight }, roll)])
}

// Ranks returns each candidate's rank, from 1. Choose draws among those of
// rank 1, and would draw among those of rank 2 if they were gone.
func Ranks(route *policies.RouteSpec, candidates []Candidate) []int {
	ranks := make([]int, len(candidates))
	left := indices(nil, len(candidates))
	for rank := 1; len(left) > 0; rank++ {
		for _, i := range best(route, candidates, slices.Clone(left)) {
			ranks[i] = rank
		}
		left = slices.DeleteFunc(left, func(i int32) bool { return ranks[i] != 0 })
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
func best(route *policies.RouteSpec, candidates []Candidate, among []int32) []int32 {
	among = narrow(candidates, among, byDoubt, 0)
	for _, key := range route.RankBy {
		switch key {
		case policies.RankLatency:
			among = narrow(candidates, among, byLatency, float64(route.LatencyTolerance.Duration))
		case policies.RankTier:
			among = narrow(candidates, among, byTier, 0)
		case policies.RankCost:
			among = narrow(candidates, among, byCost, 0)
		case policies.RankMostReady:
			among = narrow(candidates, among, byReady, 0)
		}
	}
	return among
}

// narrow keeps those whose score is within tolerance of the least.
func narrow(candidates []Candidate, among []int32, by measure, tolerance float64) []int32 {
	least, most := math.Inf(1), math.Inf(-1)
	for _, i := range among {
		// Unlike min and max, these do not make each step wait for the one before.
		score := by.score(&candidates[i])
		if score < least {
			least = score
		}
		if score > most {
			most = score
		}
	}
	if most <= least+tolerance {
		return among
	}
	kept := among[:0]
	for _, i := range among {
		if by.score(&candidates[i]) <= least+tolerance {
			kept = append(kept, i)
		}
	}
	return kept
}

// measure is a way to score a candidate; lower is better. It is not a function,
// which would cost a call for each cluster and key.
type measure uint8

const (
	byDoubt measure = iota
	byLatency
	byTier
	byCost
	byReady
)

func (m measure) score(c *Candidate) float64 {
	switch m {
	case byDoubt:
		return float64(c.Doubt)
	case byLatency:
		return c.Latency.score()
	case byTier:
		return float64(c.Tier)
	case byCost:
		return c.Cost
	default:
		return -float64(c.Ready)
	}
}

// indices returns the numbers below n, in room if they fit.
func indices(room []int32, n int) []int32 {
	all := slices.Grow(room, n)[:n]
	for i := range all {
		all[i] = int32(i)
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
