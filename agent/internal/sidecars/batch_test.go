package sidecars

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/sdkrules"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

func TestCounterChanges(t *testing.T) {
	for name, tc := range map[string]struct {
		change  *sidecarv1.CounterChange
		want    agonesv1.CounterStatus
		refusal string
	}{
		"a difference adds to what is stored": {
			change: &sidecarv1.CounterChange{Difference: 2}, want: agonesv1.CounterStatus{Count: 6, Capacity: 10},
		},
		"capacity, then count, then difference": {
			change: &sidecarv1.CounterChange{Capacity: new(int64(50)), Count: new(int64(40)), Difference: -1}, want: agonesv1.CounterStatus{Count: 39, Capacity: 50},
		},
		"a lower capacity takes the count down": {
			change: &sidecarv1.CounterChange{Capacity: new(int64(0))}, want: agonesv1.CounterStatus{},
		},
		"clamping at the top is reported": {
			change: &sidecarv1.CounterChange{Difference: math.MaxInt64}, want: agonesv1.CounterStatus{Count: 10, Capacity: 10}, refusal: "stopped at 10 of 10",
		},
		"clamping at zero is reported": {
			change: &sidecarv1.CounterChange{Difference: math.MinInt64}, want: agonesv1.CounterStatus{Capacity: 10}, refusal: "stopped at 0 of 10",
		},
		"a negative capacity changes nothing": {
			change: &sidecarv1.CounterChange{Capacity: new(int64(-1)), Difference: 1}, want: agonesv1.CounterStatus{Count: 4, Capacity: 10}, refusal: "negative",
		},
	} {
		t.Run(name, func(t *testing.T) {
			gs := serverIn(agonesv1.StateAllocated)
			tc.change.Name = "rooms"
			checkRefusal(t, batchOf(1, counterCall(tc.change)).applyTo(gs), tc.refusal)
			if got := gs.Status.Counters["rooms"]; got != tc.want {
				t.Errorf("counter = %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestAFirstCallStoresTheAddressThatTheServerLacks(t *testing.T) {
	address := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.9"}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{address}}}
	for name, tc := range map[string]struct {
		call    *call
		node    *corev1.Node
		state   agonesv1.GameServerState
		address string
	}{
		"Ready is granted in the same write":   {readyCall(""), node, agonesv1.StateReady, address.Address},
		"another call leaves it Scheduled":     {labelCall("map", "harbour"), node, agonesv1.StateScheduled, address.Address},
		"with the node unknown, Ready is kept": {readyCall(""), nil, agonesv1.StateRequestReady, ""},
	} {
		t.Run(name, func(t *testing.T) {
			gs, calls := serverIn(agonesv1.StateStarting), batchOf(1, tc.call)
			gs.Status.Address, calls.node = "", tc.node
			if result := calls.applyTo(gs); !result.changed || gs.Status.State != tc.state || gs.Status.Address != tc.address {
				t.Errorf("the server is %s at %q (changed: %t), want %s at %q", gs.Status.State, gs.Status.Address, result.changed, tc.state, tc.address)
			}
		})
	}
}

func TestAGameSeesItsAddressBeforeItIsStored(t *testing.T) {
	s := &session{Backend: &Backend{}, server: serverIn(agonesv1.StateStarting), pod: &corev1.Pod{}, node: &corev1.Node{}}
	s.server.Status.Address, s.server.Spec.Ports = "", []agonesv1.GameServerPort{{Name: "game", HostPort: 7001}}
	s.node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.9"}}
	seen := s.update().GetGameServer().GetStatus()
	if seen.GetState() != "Scheduled" || seen.GetAddress() != "192.0.2.9" || len(seen.GetPorts()) != 1 || seen.GetPorts()[0].GetPort() != 7001 {
		t.Errorf("the game sees {%v}, want Scheduled at 192.0.2.9:7001", seen)
	}
	if s.server.Status.Address != "" {
		t.Error("the store's server was modified")
	}
}

func TestListChanges(t *testing.T) {
	values := func(v ...string) *sidecarv1.ListChange_Values { return &sidecarv1.ListChange_Values{Values: v} }
	for name, tc := range map[string]struct {
		change        *sidecarv1.ListChange
		want, refusal string
	}{
		"an add goes last":                       {change: &sidecarv1.ListChange{Add: new("c")}, want: "a b c"},
		"adding what an allocation added is met": {change: &sidecarv1.ListChange{Add: new("a")}, want: "a b"},
		"a removal keeps the order":              {change: &sidecarv1.ListChange{Remove: new("a")}, want: "b"},
		"new values are distinct and cut to fit": {change: &sidecarv1.ListChange{Replace: values("x", "x", "y", "z", "w")}, want: "x y z"},
		"a lower capacity cuts from the end":     {change: &sidecarv1.ListChange{Capacity: new(int64(1))}, want: "a"},
		"an add with no room is reported":        {change: &sidecarv1.ListChange{Capacity: new(int64(2)), Add: new("c")}, want: "a b", refusal: "filled it first"},
		"capacity stops at the cluster's limit":  {change: &sidecarv1.ListChange{Capacity: new(int64(1001))}, want: "a b", refusal: "0 to 1000"},
		"lists cannot outgrow the object":        {change: &sidecarv1.ListChange{Add: new(strings.Repeat("x", sdkrules.MaxListBytes))}, want: "a b", refusal: "would pass"},
	} {
		t.Run(name, func(t *testing.T) {
			gs := serverIn(agonesv1.StateAllocated)
			tc.change.Name = "players"
			checkRefusal(t, batchOf(1, listCall(tc.change)).applyTo(gs), tc.refusal)
			if got := strings.Join(gs.Status.Lists["players"].Values, " "); got != tc.want {
				t.Errorf("values = %.50q, want %q", got, tc.want)
			}
		})
	}
}

func TestABadCallBlocksNoOther(t *testing.T) {
	for refusal, bad := range map[string]*call{
		`invalid label key "a/b"`:     labelCall("a/b", "x"),
		"use up to 59 letters":        annotationCall(strings.Repeat("k", 60), "x"),
		"invalid label value":         labelCall("map", "two words"),
		"annotations would pass":      annotationCall("big", strings.Repeat("x", sdkrules.MaxMetadataBytes)),
		`counter "no" does not exist`: counterCall(&sidecarv1.CounterChange{Name: "no", Difference: 1}),
		`list "no" does not exist`:    listCall(&sidecarv1.ListChange{Name: "no", Add: new("x")}),
	} {
		t.Run(refusal, func(t *testing.T) {
			got, want := serverIn(agonesv1.StateReady), serverIn(agonesv1.StateReady)
			checkRefusal(t, batchOf(1, bad, labelCall("mode", "duel")).applyTo(got), refusal)
			want.Labels = map[string]string{"agones.dev/sdk-mode": "duel"}
			want.Annotations = map[string]string{annotationSequence: "2"}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("server (-want +got):\n%s", diff)
			}
		})
	}
}

func TestABatchThatChangesNothingCostsNoWrite(t *testing.T) {
	gs := serverIn(agonesv1.StateReady)
	batchOf(1, labelCall("mode", "duel")).applyTo(gs)
	before := gs.DeepCopy()
	result := batchOf(2, labelCall("mode", "duel"), readyCall(""),
		counterCall(&sidecarv1.CounterChange{Name: "rooms", Difference: 1}),
		counterCall(&sidecarv1.CounterChange{Name: "rooms", Difference: -1}),
	).applyTo(gs)
	if diff := cmp.Diff(before, gs); diff != "" || result.changed || len(result.events) > 0 {
		t.Errorf("outcome = %+v, and the server changed by:\n%s", result, diff)
	}
}

func TestAWriteThatABrokenStreamLeftCannotOvertakeLaterCalls(t *testing.T) {
	rooms := func(n int64) *call { return counterCall(&sidecarv1.CounterChange{Name: "rooms", Difference: n}) }
	for name, tc := range map[string]struct{ late, resumed batch }{
		"an Allocate that was given up, then Ready": {batchOf(1, allocateCall()), batchOf(2, readyCall(""))},
		"a player who came and went":                {batchOf(1, rooms(1)), batchOf(1, rooms(1), rooms(-1))},
	} {
		t.Run(name, func(t *testing.T) {
			gs := serverIn(agonesv1.StateReady)
			tc.resumed.fence = true
			tc.resumed.applyTo(gs)
			tc.late.applyTo(gs)
			if diff := cmp.Diff(serverIn(agonesv1.StateReady).Status, gs.Status); diff != "" {
				t.Errorf("status (-want +got):\n%s", diff)
			}
		})
	}
}

func TestABatchHasOneEventForEachThingItChanged(t *testing.T) {
	add := func() *call { return counterCall(&sidecarv1.CounterChange{Name: "rooms", Difference: 1}) }
	var got []string
	for _, e := range batchOf(1, add(), add(), shutdownCall(), add()).applyTo(serverIn(agonesv1.StateAllocated)).events {
		got = append(got, e.reason+": "+e.message)
	}
	if diff := cmp.Diff([]string{"Shutdown: SDK state change", "UpdateCounter: Counter rooms is 7 of 10"}, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

// However calls are cut into batches, and however often lost acknowledgements
// have them sent again, the server ends as if each had been applied once.
func TestRepeatsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		calls := batchOf(1, rapid.SliceOfN(rapid.Custom(anyCall), 1, 30).Draw(t, "calls")...)
		want, got := serverIn(agonesv1.StateScheduled), serverIn(agonesv1.StateScheduled)
		calls.applyTo(want)

		for acknowledged, sent := 0, 0; acknowledged < len(calls.calls); {
			// A sidecar starts from its oldest unacknowledged call, and its queue only grows.
			sent = rapid.IntRange(max(sent, acknowledged+1), len(calls.calls)).Draw(t, "sent")
			part := calls
			part.calls = calls.calls[acknowledged:sent]
			part.applyTo(got)
			if rapid.IntRange(0, 2).Draw(t, "lost") == 0 {
				acknowledged = sent
			}
		}
		if diff := cmp.Diff(visible(want).String(), visible(got).String()); diff != "" {
			t.Fatalf("server (-once +with repeats):\n%s", diff)
		}
	})
}

func anyCall(t *rapid.T) *call {
	word := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	return rapid.SampledFrom([]*call{
		readyCall(""), allocateCall(), reserveCall("", 5),
		labelCall(word.Draw(t, "key"), word.Draw(t, "value")),
		counterCall(&sidecarv1.CounterChange{Name: "rooms", Difference: rapid.Int64Range(-5, 5).Draw(t, "difference")}),
		listCall(&sidecarv1.ListChange{Name: "players", Add: new(word.Draw(t, "added"))}),
		listCall(&sidecarv1.ListChange{Name: "players", Remove: new(word.Draw(t, "removed"))}),
	}).Draw(t, "call")
}
