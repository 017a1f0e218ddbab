package router

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
)

// The router reads digests and rosters into reused memory. None of that may show
// in what it decides, so here it is held to the plainest way of deciding.
func TestDecisionsAreThoseOfTheReference(t *testing.T) {
	now, reused := time.Now(), &survey{}
	rapid.Check(t, func(t *rapid.T) {
		r, rosters := drawHub(t, now)
		for range 10 {
			j := drawJob(t, r, now)
			if err := j.survey(reused, rosters, now); err != nil {
				t.Fatal(err)
			}
			plain := referenceOffers(j, reused.route, rosters.policy, now)
			if got, want := describeOffers(reused.offers), describeOffers(plain); !slices.Equal(got, want) {
				t.Fatalf("the offers are\n%q, want\n%q", got, want)
			}
			roll := float64(rapid.IntRange(0, 99).Draw(t, "roll")) / 100
			for _, judge := range []func(*offer) standing{reused.judge, reused.judgeForWaiting} {
				got := reused.pick(reused.decide(judge, func() float64 { return roll })).decision
				if want := referenceDecision(plain, reused.route, judge, roll); describeDecision(got) != describeDecision(want) {
					t.Fatalf("decided on %s, want %s", describeDecision(got), describeDecision(want))
				}
			}
		}
	})
}

// The nearest regions may leave a request to the full survey, but never decide otherwise than it.
func TestNearbyDecisionsAreThoseOfTheReference(t *testing.T) {
	now, s, spared := time.Now(), &survey{}, 0
	rapid.Check(t, func(t *rapid.T) {
		r, rosters := drawHub(t, now)
		if route, _ := rosters.policy.Route("games", "ranked"); !seldom(t) {
			route.Spec.RankBy, route.Spec.LatencyCaps = slices.Insert(route.Spec.RankBy, 0, policies.RankLatency), nil
			route.Spec.LatencyTolerance.Duration = 1
		}
		for range 100 {
			j, roll := drawJob(t, r, now), float64(rapid.IntRange(0, 99).Draw(t, "roll"))/100
			d, decided := j.decideNearby(s, rosters, now, func() float64 { return roll })
			if !decided {
				continue
			}
			plain := referenceOffers(j, s.route, rosters.policy, now)
			if want := referenceDecision(plain, s.route, s.judge, roll); describeDecision(d) != describeDecision(want) {
				t.Fatalf("decided on %s, want %s", describeDecision(d), describeDecision(want))
			}
			spared += len(plain) - len(s.offers)
		}
	})
	if spared == 0 {
		t.Error("no decision was spared the reading of any cluster")
	}
}

// Every roll is tried. Those that a favourite wins must go to the reference's
// clusters by their weights; the rest are left to the full decision.
func TestFavouritesHaveTheChancesOfTheReference(t *testing.T) {
	now, s, won := time.Now(), &survey{}, 0
	rapid.Check(t, func(t *rapid.T) {
		r, rosters := drawHub(t, now)
		for range 30 {
			j := drawJob(t, r, now)
			got, want := tryEveryRoll(j, s, rosters, now), map[string]int32{}
			if err := j.survey(s, rosters, now); err != nil || len(got) == 0 {
				continue
			}
			tied, d := referenceTies(referenceOffers(j, s.route, rosters.policy, now), s.route, s.judge)
			for _, c := range tied {
				d.offer = c.lead
				want[describeDecision(d)] = c.weight()
			}
			if won++; !maps.Equal(got, want) {
				t.Fatalf("the rolls went to %v, want %v", got, want)
			}
		}
	})
	if won == 0 {
		t.Error("no favourite ever won")
	}
}

// tryEveryRoll counts the rolls that each favourite wins.
func tryEveryRoll(j *job, s *survey, rosters *rosters, now time.Time) map[string]int32 {
	rolls, won := int32(1), map[string]int32{}
	if names := j.NamedFleets(); len(names) > 0 {
		for _, f := range rosters.of(view.Key{Namespace: j.Namespace, Name: names[0]}).favourites {
			rolls = f.reach
		}
	}
	for roll := range rolls {
		if d, ok := j.drawFavourite(s, rosters, now, func() float64 { return (float64(roll) + 0.5) / float64(rolls) }); ok {
			won[describeDecision(d)]++
		}
	}
	return won
}

func referenceOffers(j *job, route *policies.RouteSpec, policy *policystore.Snapshot, now time.Time) (offers []offer) {
	var clusters []string
	for _, fleet := range j.wantedFleets(route) {
		for _, slot := range j.router.opts.View.Slots(view.Key{Namespace: j.Namespace, Name: fleet.name}) {
			cluster := policy.Cluster(slot.Member.Name)
			if !slices.Contains(clusters, cluster.Name) {
				clusters = append(clusters, cluster.Name)
			}
			standing, placed := policy.Standing(j.Namespace, fleet.name, cluster.Name)
			offers = append(offers, offer{
				seat:   &seat{slot: slot, cost: cluster.Cost, cordoned: cluster.Cordoned, placed: placed, tier: standing.Tier, weight: standing.Weight},
				counts: slot.Counts(), fit: fitOf(j.selectors, slot.Counts()), place: slices.Index(clusters, cluster.Name),
				inFlight: slot.InFlight.Load(), waiting: slot.Waiting.Load(), granted: slot.Granted.Load(),
				passed: j.passes[slot].why, up: slot.Member.Up(), avoided: slot.Member.Avoided(now),
				share: fleet.share, latency: j.latencies[cluster.Labels[policies.LabelRegion]],
			})
		}
	}
	return offers
}

// contender is a cluster's best offers.
type contender struct {
	offers    []*offer
	lead      *offer
	standing  standing
	available int32
}

// referenceTies returns the clusters that the draw is among, and all of the decision but its offer.
func referenceTies(offers []offer, route *policies.RouteSpec, judge func(*offer) standing) ([]contender, decision) {
	all, nearest := contenders(offers, judge), mismatched
	for _, c := range all {
		nearest = min(nearest, c.standing)
	}
	usable := slices.DeleteFunc(all, func(c contender) bool { return !c.standing.usable() })
	if len(usable) == 0 {
		return nil, decision{standing: nearest}
	}
	tied := leastBy(usable, 0, func(c contender) float64 { return float64(c.standing) })
	for _, key := range route.RankBy {
		tolerance := map[policies.RankKey]time.Duration{policies.RankLatency: route.LatencyTolerance.Duration}[key]
		tied = leastBy(tied, float64(tolerance), func(c contender) float64 { return c.score(key) })
	}
	return tied, decision{standing: nearest, others: len(usable) > 1}
}

func referenceDecision(offers []offer, route *policies.RouteSpec, judge func(*offer) standing, roll float64) decision {
	tied, d := referenceTies(offers, route, judge)
	if len(tied) == 0 {
		return d
	}
	winner := tied[ranking.Draw(len(tied), func(i int) float64 { return float64(tied[i].weight()) }, roll)]
	if d.offer = winner.lead; len(route.Fleets) > 1 {
		d.offer = winner.offers[ranking.Draw(len(winner.offers), func(i int) float64 { return float64(winner.offers[i].share) }, roll)]
	}
	return d
}

func (c contender) weight() int32 {
	if c.lead.placed {
		return c.lead.weight
	}
	return max(c.available, 1)
}

func contenders(offers []offer, judge func(*offer) standing) (all []contender) {
	byPlace := map[int][]*offer{}
	for i := range offers {
		byPlace[offers[i].place] = append(byPlace[offers[i].place], &offers[i])
	}
	for place := range len(byPlace) {
		c := contender{offers: leastBy(byPlace[place], 0, func(o *offer) float64 { return float64(judge(o)) })}
		c.lead = slices.MinFunc(c.offers, func(a, b *offer) int { return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(a.first, b.first)) })
		c.standing = judge(c.lead)
		for _, o := range c.offers {
			c.available += o.available()
		}
		all = append(all, c)
	}
	return all
}

func (c contender) score(key policies.RankKey) float64 {
	latency := math.Inf(1)
	if c.lead.latency.Measured {
		latency = float64(c.lead.latency.Mean)
	}
	return map[policies.RankKey]float64{
		policies.RankLatency: latency, policies.RankTier: float64(c.lead.tier), policies.RankCost: c.lead.cost, policies.RankMostReady: -float64(c.available),
	}[key]
}

func leastBy[T any](all []T, tolerance float64, score func(T) float64) []T {
	least := score(slices.MinFunc(all, func(a, b T) int { return cmp.Compare(score(a), score(b)) }))
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return score(one) > least+tolerance })
}

func describeOffers(offers []offer) (described []string) {
	for _, o := range offers {
		described = append(described, fmt.Sprintf("%p %p %v", o.slot, o.counts, []any{
			o.place, o.fit, o.inFlight, o.waiting, o.granted, o.passed, o.up, o.avoided, o.share, o.latency,
			o.cost, o.cordoned, o.placed, o.tier, o.weight,
		}))
	}
	return described
}

func describeDecision(d decision) string {
	if d.offer == nil {
		return fmt.Sprintf("nowhere, with standing %d", d.standing)
	}
	return fmt.Sprintf("%s in %s, with standing %d; others: %t", d.offer.slot.Key.Name, d.offer.slot.Member.Name, d.standing, d.others)
}
