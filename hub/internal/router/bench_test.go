package router

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const benchFleets, benchRegions = 100, 20

// BenchmarkChoose reads the view and decides, for each in turn of the fleets
// that every cluster has, so that no fleet stays in the processor's nearest caches.
func BenchmarkChoose(b *testing.B) {
	player := alloc.Player{Latencies: map[string]time.Duration{}}
	for region := range benchRegions {
		player.Latencies[fmt.Sprint("region-", region)] = time.Duration(region+1) * 10 * time.Millisecond
	}
	selecting := func(fleet string, state agonesv1.GameServerState) *alloc.Request {
		selector := allocationv1.GameServerSelector{GameServerState: state}
		selector.MatchLabels = map[string]string{agonesv1.LabelFleet: fleet, "build": "1"}
		return &alloc.Request{Spec: allocationv1.GameServerAllocationSpec{Selectors: []allocationv1.GameServerSelector{selector}}}
	}
	kinds := []struct {
		name    string
		request func(fleet string) *alloc.Request
	}{
		{"fleet", func(fleet string) *alloc.Request { return &alloc.Request{Fleet: fleet} }},
		{"labels", func(fleet string) *alloc.Request { return selecting(fleet, agonesv1.StateReady) }},
		{"latencies", func(fleet string) *alloc.Request {
			return &alloc.Request{Fleet: fleet, Players: []alloc.Player{player}}
		}},
		{"route of two fleets", func(fleet string) *alloc.Request {
			return &alloc.Request{Route: fleet, Players: []alloc.Player{player}}
		}},
		{"re-allocation", func(fleet string) *alloc.Request { return selecting(fleet, agonesv1.StateAllocated) }},
	}
	policy := benchPolicies(b, 500)
	for _, clusters := range []int{10, 500} {
		r := New(Options{View: viewOf(clusters), Policies: policy, Random: rand.Float64})
		for _, kind := range kinds {
			b.Run(fmt.Sprint(clusters, " clusters/", kind.name), func(b *testing.B) { benchmarkChoose(b, r, kind.request) })
		}
	}
}

func benchmarkChoose(b *testing.B, r *Router, requestFor func(fleet string) *alloc.Request) {
	jobs := make([]*job, benchFleets)
	for i := range jobs {
		request := requestFor(fmt.Sprint("fleet-", i))
		request.Namespace = "games"
		if err := request.PrepareForHub(); err != nil {
			b.Fatal(err)
		}
		jobs[i] = r.newJob(request, time.Now())
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		j := jobs[i%len(jobs)]
		p, err := j.choose(j.started, false)
		if err != nil || p.offer == nil {
			b.Fatalf("chose nothing: %v", err)
		}
		p.release()
	}
}

// benchPolicies spreads the clusters over regions, and gives each fleet a route with the next as its canary.
func benchPolicies(b *testing.B, clusters int) *policystore.Store {
	log := slog.New(slog.DiscardHandler)
	etcd, err := store.Open(b.Context(), store.Config{Dir: b.TempDir()}, log)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(etcd.Close)
	stored, err := policystore.Load(b.Context(), etcd, log)
	if err != nil {
		b.Fatal(err)
	}
	go stored.Run(b.Context())
	err = stored.Update(b.Context(), func(draft *policystore.Snapshot) error {
		for i := range clusters {
			describeCluster(draft, fmt.Sprint("cluster-", i), fmt.Sprint("region-", i%benchRegions), float64(i%3))
		}
		for i := range benchFleets {
			name := fmt.Sprint("fleet-", i)
			describeRoute(draft, name, policies.RouteSpec{
				Fleets: []policies.RouteFleet{{Name: name, Weight: new(int32(95))}, {Name: fmt.Sprint("fleet-", (i+1)%benchFleets), Weight: new(int32(5))}},
				RankBy: []policies.RankKey{policies.RankLatency, policies.RankTier, policies.RankCost, policies.RankMostReady},
			})
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	return stored
}

func viewOf(clusters int) *view.View {
	v := view.New()
	for cluster := range clusters {
		snapshot := &uplinkv1.AgentMessage{}
		for fleet := range benchFleets {
			snapshot.Fleets = append(snapshot.Fleets, &hubv1.FleetCounts{
				Namespace: "games", Name: fmt.Sprint("fleet-", fleet),
				Revisions: []*hubv1.Revision{{Labels: map[string]string{"build": "1"}, Ready: 10, Allocated: 10}},
			})
		}
		v.Begin(fmt.Sprint("cluster-", cluster), snapshot, func(error) {})
	}
	return v
}
