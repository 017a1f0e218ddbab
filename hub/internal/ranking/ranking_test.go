package ranking_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/policies"
)

const ms = time.Millisecond

func at(mean time.Duration) ranking.Latency {
	return ranking.Latency{Measured: true, Mean: mean, Worst: mean}
}

func by(tolerance time.Duration, keys ...policies.RankKey) *policies.RouteSpec {
	return &policies.RouteSpec{RankBy: keys, LatencyTolerance: metav1.Duration{Duration: tolerance}}
}

func TestRanks(t *testing.T) {
	type candidates = []ranking.Candidate
	for name, tc := range map[string]struct {
		route      *policies.RouteSpec
		candidates candidates
		want       []int
	}{
		"the nearest comes first, and the unmeasured last": {
			by(0, policies.RankLatency), candidates{{}, {Latency: at(90 * ms)}, {Latency: at(20 * ms)}}, []int{3, 2, 1},
		},
		"without latencies the next key decides": {
			by(0, policies.RankLatency, policies.RankTier), candidates{{Tier: 1}, {}, {}}, []int{2, 1, 1},
		},
		"within the tolerance the next key decides": {
			by(15*ms, policies.RankLatency, policies.RankCost),
			candidates{{Latency: at(20 * ms), Cost: 2}, {Latency: at(35 * ms), Cost: 1}, {Latency: at(36 * ms)}},
			[]int{2, 1, 3},
		},
		"the tolerance is measured from the best that an earlier key left": {
			by(15*ms, policies.RankTier, policies.RankLatency),
			candidates{{Latency: at(ms), Tier: 1}, {Latency: at(50 * ms)}, {Latency: at(60 * ms)}},
			[]int{2, 1, 1},
		},
		"more Ready servers rank higher": {
			by(0, policies.RankMostReady), candidates{{Ready: 1}, {Ready: 9}}, []int{2, 1},
		},
		"a key that is not listed has no say": {
			by(0, policies.RankCost), candidates{{Tier: 3}, {Latency: at(ms), Ready: 9}}, []int{1, 1},
		},
		"doubt outweighs every key": {
			by(0, policies.RankLatency), candidates{{Latency: at(ms), Doubt: 1}, {}}, []int{2, 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := ranking.Ranks(tc.route, tc.candidates); !slices.Equal(got, tc.want) {
				t.Errorf("Ranks() = %v, want %v", got, tc.want)
			}
		})
	}
}

func TestDrawFollowsTheWeights(t *testing.T) {
	for name, tc := range map[string]struct {
		weights []float64
		want    []int
	}{
		"in proportion":               {[]float64{3, 1}, []int{750, 250}},
		"never one without weight":    {[]float64{0, 1, 0}, []int{0, 1000, 0}},
		"evenly if none has a weight": {[]float64{0, 0}, []int{500, 500}},
	} {
		t.Run(name, func(t *testing.T) {
			got := make([]int, len(tc.weights))
			for roll := range 1000 {
				got[ranking.Draw(len(got), func(i int) float64 { return tc.weights[i] }, float64(roll)/1000)]++
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("drew %v, want %v", got, tc.want)
			}
		})
	}
}

func TestChooseTakesRankOneWhateverTheOrder(t *testing.T) {
	candidate := rapid.Custom(func(t *rapid.T) ranking.Candidate {
		small := func(name string) int { return rapid.IntRange(0, 3).Draw(t, name) }
		return ranking.Candidate{
			Doubt: small("doubt") / 3, Tier: int32(small("tier")), Cost: float64(small("cost")), Ready: int32(small("ready")), Weight: float64(small("weight")),
			Latency: ranking.Latency{Measured: small("measured") > 0, Mean: time.Duration(small("mean")) * 10 * ms},
		}
	})
	keys := []policies.RankKey{policies.RankLatency, policies.RankTier, policies.RankCost, policies.RankMostReady}
	rapid.Check(t, func(t *rapid.T) {
		route := by(15*ms, rapid.Permutation(keys).Draw(t, "keys")[:rapid.IntRange(0, 4).Draw(t, "length")]...)
		candidates := rapid.SliceOfN(candidate, 1, 8).Draw(t, "candidates")
		ranks := ranking.Ranks(route, candidates)
		if chosen := ranking.Choose(route, candidates, rapid.Float64Range(0, 0.999999).Draw(t, "roll")); ranks[chosen] != 1 {
			t.Fatalf("chose %d, and the ranks are %v", chosen, ranks)
		}
		slices.Reverse(candidates)
		slices.Reverse(ranks)
		if reversed := ranking.Ranks(route, candidates); !slices.Equal(reversed, ranks) {
			t.Fatalf("in reverse the ranks are %v, want %v", reversed, ranks)
		}
	})
}

func TestMeasureKeepsOnlyRegionsThatEveryPlayerMeasured(t *testing.T) {
	got := ranking.Measure([]map[string]time.Duration{{"eu": 20 * ms, "us": 90 * ms}, {"eu": 40 * ms, "ap": 10 * ms}})
	if diff := cmp.Diff(map[string]ranking.Latency{"eu": {Measured: true, Mean: 30 * ms, Worst: 40 * ms}}, got); diff != "" {
		t.Errorf("Measure() (-want +got):\n%s", diff)
	}
	if !got["eu"].Within(40*ms) || got["eu"].Within(39*ms) || got["us"].Within(time.Hour) {
		t.Error("a cap must bound the worst player, and fail an unmeasured region")
	}
}

func TestCapsLoosen(t *testing.T) {
	step := func(limit, until time.Duration) policies.LatencyCap {
		return policies.LatencyCap{Max: metav1.Duration{Duration: limit}, Until: metav1.Duration{Duration: until}}
	}
	first := step(50*ms, 5*time.Second)
	for name, tc := range map[string]struct {
		caps         []policies.LatencyCap
		waited, want time.Duration
	}{
		"the first holds at first":            {[]policies.LatencyCap{first, step(120*ms, 0)}, 4 * time.Second, 50 * ms},
		"the next holds from the first's end": {[]policies.LatencyCap{first, step(120*ms, 0)}, 5 * time.Second, 120 * ms},
		"a last cap with an end lapses":       {[]policies.LatencyCap{first}, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if got, capped := ranking.Cap(&policies.RouteSpec{LatencyCaps: tc.caps}, tc.waited); got != tc.want || capped != (tc.want > 0) {
				t.Errorf("Cap() = %v, %t, want %v", got, capped, tc.want)
			}
		})
	}
}
