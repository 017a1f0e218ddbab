package alloc_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func spec(t *testing.T, text string) allocationv1.GameServerAllocationSpec {
	t.Helper()
	return object[allocationv1.GameServerAllocationSpec](t, text)
}

func TestFaultsAreNamedAsEachAPIKnowsThem(t *testing.T) {
	player := func(latency time.Duration) []alloc.Player {
		return []alloc.Player{{Latencies: map[string]time.Duration{"eu": latency}}}
	}
	for name, tc := range map[string]struct {
		request    alloc.Request
		hub, agent string // the field at fault; empty for none
	}{
		"no namespace":        {alloc.Request{}, "namespace", ""},
		"no namespace's name": {alloc.Request{Namespace: "a/b"}, "namespace", "namespace"},
		"the longest of everything": {alloc.Request{
			Namespace: "n", ID: strings.Repeat("x", 256), Wait: 10 * time.Minute, ClaimDeadline: 24 * time.Hour, Players: player(time.Minute),
		}, "", ""},
		"too long an id":             {alloc.Request{Namespace: "n", ID: strings.Repeat("x", 257)}, "requestId", "requestId"},
		"a negative wait":            {alloc.Request{Namespace: "n", Wait: -1}, "wait", "wait"},
		"too long a wait":            {alloc.Request{Namespace: "n", Wait: 10*time.Minute + 1}, "wait", "wait"},
		"too slow a confirmation":    {alloc.Request{Namespace: "n", ConfirmWithin: time.Hour}, "confirmWithin", "confirm"},
		"both kinds of confirmation": {alloc.Request{Namespace: "n", ConfirmWithin: 1, ClaimDeadline: 1}, "claimDeadline", "claimDeadline"},
		"a route and a fleet":        {alloc.Request{Namespace: "n", Route: "r", Fleet: "f"}, "fleet", "fleet"},
		"a negative latency":         {alloc.Request{Namespace: "n", Players: player(-1)}, "players[0].latencies[eu]", "players[0].latencies[eu]"},
		"a fault in the spec":        {alloc.Request{Namespace: "n", Spec: spec(t, `scheduling: Odd`)}, "scheduling", "spec.scheduling"},
		"a setting that the hub ignores": {
			alloc.Request{Namespace: "n", Spec: spec(t, `multiClusterSetting: {enabled: true, policySelector: {matchLabels: {a: "?"}}}`)},
			"", "spec.multiClusterSetting.policySelector.matchLabels",
		},
	} {
		t.Run(name, func(t *testing.T) {
			atHub, atAgent := tc.request, tc.request
			if got := faultyField(t, atHub.PrepareForHub()); got != tc.hub {
				t.Errorf("the hub faults %q, want %q", got, tc.hub)
			}
			if got := faultyField(t, atAgent.PrepareForAgent()); got != tc.agent {
				t.Errorf("the agent faults %q, want %q", got, tc.agent)
			}
		})
	}
}

func faultyField(t *testing.T, err error) string {
	t.Helper()
	if err == nil {
		return ""
	}
	failure, ok := errors.AsType[*alloc.Error](err)
	if !ok || failure.Reason != alloc.ReasonInvalid || len(failure.Faults) != 1 {
		t.Fatalf("got %v, want one fault", err)
	}
	return failure.Faults[0].Field
}

func TestMayReallocate(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`: false,
		`selectors: [{gameServerState: Ready}, {}]`:                 false,
		`selectors: [{}, {gameServerState: Allocated}]`:             true,
		`preferred: [{gameServerState: Allocated}]`:                 true,
		`{selectors: [{}], required: {gameServerState: Allocated}}`: false,
	} {
		r := alloc.Request{Spec: spec(t, text)}
		if err := r.PrepareForAgent(); err != nil || r.MayReallocate() != want {
			t.Errorf("%s: got %t, %v; want %t", text, r.MayReallocate(), err, want)
		}
	}
}

func TestARequestLimitedToAFleetDropsTheSelectorsOfOthers(t *testing.T) {
	const selectors = `selectors: [{matchLabels: {agones.dev/fleet: lobby}}, {matchLabels: {map: docks}}]`
	r := alloc.Request{Spec: spec(t, selectors)}
	want := spec(t, `selectors: [{matchLabels: {agones.dev/fleet: arena, map: docks}, gameServerState: Ready}]`)
	if diff := cmp.Diff(want.Selectors, alloc.SpecFromProto(r.ProtoFor("arena")).Selectors); diff != "" {
		t.Errorf("ProtoFor() (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(spec(t, selectors), r.Spec); diff != "" {
		t.Errorf("it changed the request (-before +after):\n%s", diff)
	}
}
