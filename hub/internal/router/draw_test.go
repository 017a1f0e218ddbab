package router

import (
	"fmt"
	"time"

	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// This file draws small hubs and requests, whose few values often tie.

func fleetNames() []string { return []string{"a", "b", "c"} }

func upTo(t *rapid.T, most int32) int32 { return rapid.Int32Range(0, most).Draw(t, "number") }

func seldom(t *rapid.T) bool { return upTo(t, 4) == 2 }

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "choice") }

func drawLabels(t *rapid.T) map[string]string {
	return oneOf(t, nil, map[string]string{"build": "1"}, map[string]string{"build": "2"}, map[string]string{"build": "1", "mode": "duel"})
}

func drawHub(t *rapid.T, now time.Time) (*Router, *rosters) {
	v := view.New()
	for cluster := range rapid.IntRange(1, 6).Draw(t, "clusters") {
		drawCluster(t, v, fmt.Sprint("cluster-", cluster), now)
	}
	return New(Options{View: v}), newRosters(v, drawPolicies(t, v))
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
			placement.Clusters[cluster.Name] = &policystore.Assignment{Standing: policystore.Standing{Weight: oneOf[int32](t, 1, 2, 3, 1, 2, 3, 0), Tier: upTo(t, 1)}}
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
	request := oneOf(t, alloc.Request{Fleet: "a"}, alloc.Request{Route: "ranked"}, alloc.Request{})
	request.Namespace, request.Wait = "games", oneOf(t, 0, time.Second)
	for range 1 + upTo(t, 1) {
		selector := allocationv1.GameServerSelector{GameServerState: oneOf(t, agonesv1.StateReady, agonesv1.StateReady, agonesv1.StateAllocated)}
		selector.MatchLabels = oneOf(t, nil, map[string]string{agonesv1.LabelFleet: oneOf(t, fleetNames()...)}, drawLabels(t))
		request.Spec.Selectors = append(request.Spec.Selectors, selector)
	}
	for range upTo(t, 2) {
		request.Players = append(request.Players, alloc.Player{Latencies: map[string]time.Duration{"eu": time.Duration(upTo(t, 3)), "us": time.Duration(upTo(t, 3))}})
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
