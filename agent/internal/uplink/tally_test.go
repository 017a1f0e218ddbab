package uplink

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func server(fleet, set string, state agonesv1.GameServerState, rooms int64) *agonesv1.GameServer {
	gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{
		Namespace: "games", Labels: map[string]string{agonesv1.LabelFleet: fleet, agonesv1.LabelGameServerSet: set},
	}}
	gs.Status.State, gs.Status.Counters = state, map[string]agonesv1.CounterStatus{"rooms": {Count: rooms, Capacity: 10}}
	return gs
}

// listener rebuilds the counts from a stream, as the hub does.
type listener struct {
	tally  *Tally
	sent   reported
	fleets map[string]*hubv1.FleetCounts
}

func listen(tally *Tally) *listener {
	tally.track()
	return &listener{tally: tally, fleets: map[string]*hubv1.FleetCounts{}}
}

func (l *listener) next() *uplinkv1.AgentMessage {
	message := &uplinkv1.AgentMessage{}
	l.sent.addFleets(message, l.tally.takeChanged())
	for _, name := range message.GetRemovedFleets() {
		delete(l.fleets, name.GetName())
	}
	for _, fleet := range message.GetFleets() {
		l.fleets[fleet.GetName()] = fleet
	}
	return message
}

func TestAFleetsReport(t *testing.T) {
	tally := newTally()
	fleet := &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena"}}
	fleet.Spec.Replicas, fleet.Spec.Template.Labels, fleet.Status.CurrentSet = 6, map[string]string{"build": "2"}, "new"
	old := &agonesv1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "old", Labels: map[string]string{agonesv1.LabelFleet: "arena"}}}
	old.Spec.Template.Labels = map[string]string{"build": "1"}
	scaler := &autoscalingv1.FleetAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "scaler"}}
	scaler.Spec.FleetName, scaler.Status.Buffer = "arena", &autoscalingv1.BufferPolicy{BufferSize: intstr.FromString("75%"), MinReplicas: 1, MaxReplicas: 9}
	stuck, deleted := server("arena", "new", agonesv1.StateStarting, 0), server("arena", "old", agonesv1.StateReady, 0)
	stuck.SetReason(agonesv1.Reason{Cause: agonesv1.CauseUnschedulable, Detail: "no room"})
	deleted.DeletionTimestamp = &metav1.Time{}

	tally.observeFleet(nil, fleet)
	tally.observeSet(nil, old)
	tally.observeAutoscaler(nil, scaler)
	all := []*agonesv1.GameServer{stuck, deleted, server("arena", "old", agonesv1.StateReady, 0), server("arena", "old", agonesv1.StateAllocated, 4)}
	for _, gs := range all {
		tally.observeServer(nil, gs)
	}
	hub := listen(tally)
	want := []*hubv1.FleetCounts{{
		Namespace: "games", Name: "arena", Replicas: 6, Unschedulable: 1,
		Counts: &hubv1.Counts{Starting: 1, Ready: 1, Allocated: 1, Terminating: 1},
		Revisions: []*hubv1.Revision{
			{Name: "old", Labels: map[string]string{"build": "1"}, Ready: 1, Allocated: 1},
			{Name: "new", Labels: map[string]string{"build": "2"}},
		},
		Counters:   map[string]*hubv1.Totals{"rooms": {Count: 4, Capacity: 30, AllocatedCount: 4, AllocatedCapacity: 10}},
		Autoscaler: &hubv1.Autoscaler{Min: 1, Max: 9, Buffer: 3},
	}}
	if diff := cmp.Diff(want, hub.next().GetFleets(), protocmp.Transform()); diff != "" {
		t.Errorf("the snapshot (-want +got):\n%s", diff)
	}

	tally.observeServer(stuck, stuck)
	if resent := hub.next().GetFleets(); len(resent) > 0 {
		t.Errorf("a change that moves no count sent %v", resent)
	}

	tally.observeFleet(fleet, nil)
	tally.observeSet(old, nil)
	tally.observeAutoscaler(scaler, nil)
	for _, gs := range all {
		tally.observeServer(gs, nil)
	}
	if hub.next(); len(hub.fleets)+len(tally.fleets) > 0 {
		t.Errorf("with everything deleted, the hub has %v and the tally %v", hub.fleets, tally.fleets)
	}
}

func TestChangesAddUpToAFreshSnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tally, servers := newTally(), map[int]*agonesv1.GameServer{}
		hub := listen(tally)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				id, fleet := rapid.IntRange(0, 5).Draw(t, "id"), rapid.SampledFrom([]string{"", "arena", "lobby"}).Draw(t, "fleet")
				gs := server(fleet, fmt.Sprint(fleet, id%2), rapid.SampledFrom(agonesv1.States()).Draw(t, "state"), int64(id))
				tally.observeServer(servers[id], gs)
				servers[id] = gs
			},
			"delete": func(t *rapid.T) {
				id := rapid.IntRange(0, 5).Draw(t, "id")
				tally.observeServer(servers[id], nil)
				delete(servers, id)
			},
			"report": func(*rapid.T) { hub.next() },
		})
		hub.next()

		fresh := newTally()
		for _, id := range slices.Sorted(maps.Keys(servers)) {
			fresh.observeServer(nil, servers[id])
		}
		want := listen(fresh)
		want.next()
		if diff := cmp.Diff(want.fleets, hub.fleets, protocmp.Transform()); diff != "" {
			t.Fatalf("counts (-fresh +incremental):\n%s", diff)
		}
	})
}

func TestOnlyChangedPlacementsAreSent(t *testing.T) {
	status := func(name, revision string) *uplinkv1.PlacementStatus {
		return &uplinkv1.PlacementStatus{Name: name, Revision: revision}
	}
	var sent reported
	sent.addPlacements(&uplinkv1.AgentMessage{}, []*uplinkv1.PlacementStatus{status("kept", "1"), status("changed", "1"), status("gone", "1")})
	got := &uplinkv1.AgentMessage{}
	sent.addPlacements(got, []*uplinkv1.PlacementStatus{status("kept", "1"), status("changed", "2")})
	want := &uplinkv1.AgentMessage{Placements: []*uplinkv1.PlacementStatus{status("changed", "2")}, RemovedPlacements: []*uplinkv1.Name{{Name: "gone"}}}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("the message (-want +got):\n%s", diff)
	}
}
