package census

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func server(state agonesv1.GameServerState, count, capacity int64) *agonesv1.GameServer {
	return &agonesv1.GameServer{Status: agonesv1.GameServerStatus{
		State:    state,
		Counters: map[string]agonesv1.CounterStatus{"rooms": {Count: count, Capacity: capacity}},
	}}
}

func TestTotals(t *testing.T) {
	deleted := server(agonesv1.StateAllocated, 4, 4)
	deleted.DeletionTimestamp = &metav1.Time{}
	playing := server(agonesv1.StateAllocated, 3, 4)
	playing.Status.Lists = map[string]agonesv1.ListStatus{"players": {Capacity: 8, Values: []string{"a", "b"}}}
	var tally Tally
	for _, gs := range []*agonesv1.GameServer{
		deleted, playing, server(agonesv1.StateReady, 1, 4), server(agonesv1.StateUnhealthy, 0, 4), server(agonesv1.StateShutdown, 2, 4),
	} {
		tally.Add(gs)
	}
	want := agonesv1.ServerTotals{
		Replicas: 3, ReadyReplicas: 1, AllocatedReplicas: 1,
		States: agonesv1.StateCounts{Ready: 1, Allocated: 1, Unhealthy: 1, Shutdown: 1, Terminating: 1},
		Counters: map[string]agonesv1.AggregatedStatus{
			"rooms": {Count: 4, Capacity: 12, AllocatedCount: 3, AllocatedCapacity: 4},
			"new":   {},
		},
		Lists: map[string]agonesv1.AggregatedStatus{"players": {Count: 2, Capacity: 8, AllocatedCount: 2, AllocatedCapacity: 8}},
	}
	got := tally.Totals(&agonesv1.GameServerSpec{Counters: map[string]agonesv1.CounterStatus{"new": {}}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Totals (-want +got):\n%s", diff)
	}
}

func TestSumsStopAtTheLargestIntegerAndComeBack(t *testing.T) {
	var tally Tally
	unlimited := server(agonesv1.StateReady, 0, math.MaxInt64)
	tally.Add(server(agonesv1.StateReady, 0, 7))
	for range 3 {
		tally.Add(unlimited)
	}
	if got := tally.Counters()["rooms"].Capacity; got != math.MaxInt64 {
		t.Errorf("capacity = %d, want the largest int64", got)
	}
	for range 3 {
		tally.Remove(unlimited)
	}
	if got := tally.Counters()["rooms"].Capacity; got != 7 {
		t.Errorf("capacity = %d, want 7", got)
	}
}

func TestRunningCountsEqualARecount(t *testing.T) {
	sets := []types.UID{"a", "b"}
	version := rapid.Custom(func(t *rapid.T) *agonesv1.GameServer {
		gs := server(rapid.SampledFrom(agonesv1.States()).Draw(t, "state"), rapid.Int64Min(0).Draw(t, "count"), 1)
		gs.Status.NodeName = rapid.SampledFrom([]string{"", "n1", "n2"}).Draw(t, "node")
		gs.OwnerReferences = []metav1.OwnerReference{{Kind: "GameServerSet", UID: rapid.SampledFrom(sets).Draw(t, "set"), Controller: new(true)}}
		return gs
	})
	rapid.Check(t, func(t *rapid.T) {
		var running, recount Census
		var servers [5]*agonesv1.GameServer
		for range rapid.IntRange(1, 40).Draw(t, "changes") {
			i := rapid.IntRange(0, len(servers)-1).Draw(t, "server")
			latest := rapid.OneOf(version, rapid.Just[*agonesv1.GameServer](nil)).Draw(t, "latest")
			running.Observe(servers[i], latest)
			servers[i] = latest
		}
		for _, gs := range servers {
			recount.Observe(nil, gs)
		}
		options := cmp.Options{cmp.AllowUnexported(setCounts{}, Tally{}, totals{}, sum{}), cmpopts.EquateEmpty()}
		if diff := cmp.Diff(recount.sets, running.sets, options) + cmp.Diff(recount.load, running.load); diff != "" {
			t.Errorf("(-recount +running):\n%s", diff)
		}
	})
}
