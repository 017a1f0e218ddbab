package matchlog

import (
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Servers outlive the agent that wrote these.
const (
	goldenID    = "m-zpn9jb78vdxcwtjm"
	goldenStart = `{"at":"2030-01-01T12:00:00.5Z","origin":"HUB","request":"r1","players":[{"id":"ann","latencies":{"eu":"23ms"}}]}`
	goldenJoin  = `{"at":"2030-01-01T12:00:01.5Z","request":"r2","players":[{"id":"ann"},{"id":"bo"}]}`
	goldenEnd   = `{"id":"` + goldenID + `","start":` + goldenStart + `,"joins":[` + goldenJoin + `],` +
		`"end":{"at":"2030-01-01T12:01:00.5Z","cause":"FINISHED","message":"done"},` +
		`"contents":{"labels":{"mode":"ranked"},"annotations":{"agones.dev/last-allocated":"2030-01-01T12:00:01.5Z"},` +
		`"counters":{"rooms":{"count":1,"capacity":4}},"lists":{"players":{"capacity":8,"size":1,"values":["cy"]}}}}`
	goldenFailure = `{"id":"f-zd0tqa48sc0cdvh2","stage":"IDLE",` +
		`"end":{"at":"2030-01-01T12:02:00.5Z","cause":"CRASHED","message":"oops","exitCode":3,"logTail":"last\nwords"}}`
)

func TestTheStoredFormAndHowItIsRead(t *testing.T) {
	gs := readyServer()
	wantStored := func(want map[string]string) {
		t.Helper()
		got := maps.Clone(gs.Annotations)
		maps.DeleteFunc(got, func(key, _ string) bool {
			_, visible := gs.VisibleAnnotations()[key]
			return visible && key != agonesv1.AnnotationMatchID
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("annotations (-want +got):\n%s", diff)
		}
	}
	allocate(gs, Request{Origin: hubv1.Match_HUB, ID: "r1", Players: []alloc.Player{{ID: "ann", Latencies: map[string]time.Duration{"eu": 23 * time.Millisecond}}}}, t0)
	allocate(gs, Request{ID: "r2", Players: []alloc.Player{{ID: "ann"}, {ID: "bo"}}}, t0.Add(time.Second))
	wantStored(map[string]string{"regatta.dev/match-id": goldenID, "regatta.dev/match-start": goldenStart, "regatta.dev/match-joins": goldenJoin + "\n"})

	finish(gs, t0.Add(time.Minute))
	gs.Labels["mode"], gs.Status.Lists = "casual", nil
	Stop(gs, End{Cause: hubv1.End_CRASHED, Message: "oops", ExitCode: new(int32(3)), LogTail: "last\nwords"}, t0.Add(2*time.Minute))
	wantStored(map[string]string{"regatta.dev/match-ends": goldenEnd, "regatta.dev/failure": goldenFailure})

	want := []*hubv1.Match{{
		Id: goldenID, RequestId: "r1", Namespace: "games", Fleet: "arena", Image: "game:1", GameServerName: "arena-x7k2p",
		NodeName: "node-1", Address: "192.0.2.1", Ports: []*hubv1.AllocateResponse_Port{{Name: "game", Port: 7001}},
		Labels:      map[string]string{agonesv1.LabelFleet: "arena", "mode": "ranked"},
		Annotations: map[string]string{agonesv1.AnnotationLastAllocated: "2030-01-01T12:00:01.5Z"},
		Counters:    map[string]*hubv1.AllocateResponse_Counter{"rooms": {Count: 1, Capacity: 4}},
		Lists:       map[string]*hubv1.Match_List{"players": {Values: []string{"cy"}, Capacity: 8, Size: 1}},
		Players:     []*hubv1.Player{{Id: "ann", Latencies: map[string]*durationpb.Duration{"eu": durationpb.New(23 * time.Millisecond)}}, {Id: "bo"}},
		Joins:       []*hubv1.Match_Join{{RequestId: "r2", At: timestamppb.New(t0.Add(time.Second)), PlayerIds: []string{"ann", "bo"}}},
		State:       hubv1.Match_ENDED, Origin: hubv1.Match_HUB, ServerCreatedAt: timestamppb.New(t0.Add(-time.Hour)),
		StartedAt: timestamppb.New(t0), EndedAt: timestamppb.New(t0.Add(time.Minute)), End: &hubv1.End{Cause: hubv1.End_FINISHED, Message: "done"},
	}}
	if diff := cmp.Diff(want, Ended(gs), protocmp.Transform()); diff != "" {
		t.Errorf("Ended() (-want +got):\n%s", diff)
	}
	wantFailure := &hubv1.Failure{
		Id: "f-zd0tqa48sc0cdvh2", Stage: hubv1.Failure_IDLE, Namespace: "games", Fleet: "arena", Image: "game:1", GameServerName: "arena-x7k2p",
		NodeName: "node-1", FailedAt: timestamppb.New(t0.Add(2 * time.Minute)),
		End: &hubv1.End{Cause: hubv1.End_CRASHED, Message: "oops", ExitCode: new(int32(3)), LogTail: "last\nwords"},
	}
	if diff := cmp.Diff(wantFailure, Failure(gs), protocmp.Transform()); diff != "" {
		t.Errorf("Failure() (-want +got):\n%s", diff)
	}
}

func TestTheStoredFormOfAMatchThatWasFoundRunning(t *testing.T) {
	gs := readyServer()
	gs.MarkAllocated(t0)
	Mend(gs, ByHand, t0.Add(time.Hour))
	const want = `{"at":"2030-01-01T12:00:00.5Z","found":"2030-01-01T13:00:00.5Z"}`
	if got := gs.Annotations[agonesv1.AnnotationMatchStart]; got != want || RunningID(gs) != goldenID {
		t.Errorf("match %s is stored as %s, want %s as %s", RunningID(gs), got, goldenID, want)
	}
}
