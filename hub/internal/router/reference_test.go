package router

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
	"github.com/regatta-dev/regatta/policies/ranking"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The router reads digests and rosters into reused memory. None of that may show
// in what it decides, so here it is held to the plainest way of deciding.
func TestDecisionsAreThoseOfTheReference(t *testing.T) {
	now, reused := time.Now(), &survey{}
	rapid.Check(t, func(t *rapid.T) {
		r := New(Options{View: view.New()})
		for cluster := range rapid.IntRange(1, 6).Draw(t, "clusters") {
			drawCluster(t, r.opts.View, fmt.Sprint("cluster-", cluster), now)
		}
		rosters := newRosters(r.opts.View, drawPolicies(t, r.opts.View))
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

func referenceDecision(offers []offer, route *policies.RouteSpec, judge func(*offer) standing, roll float64) decision {
	all, nearest := contenders(offers, judge), mismatched
	for _, c := range all {
		nearest = min(nearest, c.standing)
	}
	usable := slices.DeleteFunc(all, func(c contender) bool { return !c.standing.usable() })
	if len(usable) == 0 {
		return decision{standing: nearest}
	}
	tied := leastBy(usable, 0, func(c contender) float64 { return float64(c.standing) })
	for _, key := range route.RankBy {
		tolerance := map[policies.RankKey]time.Duration{policies.RankLatency: route.LatencyTolerance.Duration}[key]
		tied = leastBy(tied, float64(tolerance), func(c contender) float64 { return c.score(key) })
	}
	winner := tied[ranking.Draw(len(tied), func(i int) float64 {
		if tied[i].lead.placed {
			return float64(tied[i].lead.weight)
		}
		return float64(max(tied[i].available, 1))
	}, roll)]
	chosen := winner.lead
	if len(route.Fleets) > 1 {
		chosen = winner.offers[ranking.Draw(len(winner.offers), func(i int) float64 { return float64(winner.offers[i].share) }, roll)]
	}
	return decision{offer: chosen, standing: winner.standing, others: len(usable) > 1}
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

func fleetNames() []string { return []string{"a", "b", "c"} }

func upTo(t *rapid.T, most int32) int32 { return rapid.Int32Range(0, most).Draw(t, "number") }

func seldom(t *rapid.T) bool { return upTo(t, 4) == 2 }

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "choice") }

func drawLabels(t *rapid.T) map[string]string {
	return oneOf(t, nil, map[string]string{"build": "1"}, map[string]string{"build": "2"}, map[string]string{"build": "1", "mode": "duel"})
}

func drawCluster(t *rapid.T, v *view.View, name string, now time.Time) {
	snapshot := &uplinkv1.AgentMessage{}
	for _, fleet := range fleetNames() {
		counts := &hubv1.FleetCounts{Namespace: "games", Name: fleet, Autoscaler: &hubv1.Autoscaler{Max: upTo(t, 5)}}
		for range oneOf(t, 1, 1, 2, 0) {
			counts.Revisions = append(counts.Revisions, &hubv1.Revision{Labels: drawLabels(t), Ready: 3 - upTo(t, 4), Allocated: upTo(t, 1)})
		}
		if !seldom(t) {
			snapshot.Fleets = append(snapshot.Fleets, counts)
		}
	}
	if session := v.Begin(name, snapshot, func(error) {}); seldom(t) {
		session.End()
	}
	for _, fleet := range snapshot.GetFleets() {
		slots := v.Slots(view.Key{Namespace: "games", Name: fleet.GetName()})
		if slot := slots[len(slots)-1]; seldom(t) {
			slot.InFlight.Store(upTo(t, 3))
			slot.Waiting.Store(upTo(t, 1))
			slot.Granted.Store(upTo(t, 1))
			slot.Member.Avoid(now.Add(oneOf(t, -time.Second, time.Second)))
		}
	}
}

func drawPolicies(t *rapid.T, v *view.View) *policystore.Snapshot {
	draft := (&policystore.Snapshot{}).Draft()
	route := policies.RouteSpec{
		RankBy:      rapid.Permutation([]policies.RankKey{policies.RankLatency, policies.RankTier, policies.RankCost, policies.RankMostReady}).Draw(t, "keys")[:upTo(t, 4)],
		LatencyCaps: make([]policies.LatencyCap, 1),
	}
	route.LatencyTolerance.Duration, route.LatencyCaps[0].Max.Duration = time.Duration(upTo(t, 1)), time.Duration(upTo(t, 3))
	for _, fleet := range fleetNames()[:1+upTo(t, 2)] {
		route.Fleets = append(route.Fleets, policies.RouteFleet{Name: fleet, Weight: new(3 - upTo(t, 3))})
		placement := &policystore.Placement{Clusters: map[string]*policystore.Assignment{}}
		for _, cluster := range v.Snapshot() {
			placement.Clusters[cluster.Name] = &policystore.Assignment{Standing: policystore.Standing{Weight: upTo(t, 3), Tier: upTo(t, 1)}}
		}
		draft.Placements[view.Key{Namespace: "games", Name: fleet}] = placement
	}
	describeRoute(draft, "ranked", route)
	for _, cluster := range v.Snapshot() {
		describeCluster(draft, cluster.Name, oneOf(t, "eu", "us", "ap"), float64(upTo(t, 1)))
		if seldom(t) {
			draft.Cordons[view.Key{Name: cluster.Name}] = &policystore.Cordon{Drain: seldom(t)}
		}
	}
	return draft
}

func drawJob(t *rapid.T, r *Router, now time.Time) *job {
	request := oneOf(t, Request{Fleet: "a"}, Request{Route: "ranked"}, Request{})
	request.Namespace, request.Wait = "games", oneOf(t, 0, time.Second)
	for range 1 + upTo(t, 1) {
		selector := allocationv1.GameServerSelector{GameServerState: oneOf(t, agonesv1.StateReady, agonesv1.StateReady, agonesv1.StateAllocated)}
		selector.MatchLabels = oneOf(t, nil, map[string]string{agonesv1.LabelFleet: oneOf(t, fleetNames()...)}, drawLabels(t))
		request.Spec.Selectors = append(request.Spec.Selectors, selector)
	}
	for range upTo(t, 2) {
		request.Players = append(request.Players, Player{Latencies: map[string]time.Duration{"eu": time.Duration(upTo(t, 3)), "us": time.Duration(upTo(t, 3))}})
	}
	j := r.newJob(&request, now)
	if slots := r.opts.View.Slots(view.Key{Namespace: "games", Name: "a"}); len(slots) > 0 && seldom(t) {
		j.passes = map[*view.Slot]pass{slots[upTo(t, int32(len(slots)-1))]: {why: oneOf(t, empty, overloaded)}}
	}
	return j
}

func describeCluster(draft *policystore.Snapshot, name, region string, cost float64) {
	cluster := &policies.Cluster{}
	cluster.Metadata.Labels, cluster.Spec.Cost = map[string]string{policies.LabelRegion: region}, cost
	draft.Clusters[view.Key{Name: name}] = &policystore.Applied[policies.Cluster]{Policy: cluster}
}

func describeRoute(draft *policystore.Snapshot, name string, spec policies.RouteSpec) {
	draft.Routes[view.Key{Namespace: "games", Name: name}] = &policystore.Applied[policies.AllocationRoute]{Policy: &policies.AllocationRoute{Spec: spec}}
}
