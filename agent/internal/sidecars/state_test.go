package sidecars

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

func TestStateCalls(t *testing.T) {
	earlier := noon().Add(-time.Hour)
	match := latestAllocation(allocatedAt(earlier))
	unplaced := serverIn(agonesv1.StateStarting)
	unplaced.Status.Address = ""

	for name, tc := range map[string]struct {
		server  *agonesv1.GameServer
		calls   []*call
		want    agonesv1.GameServerState
		refusal string
	}{
		"Ready needs no RequestReady once there is an address": {
			server: serverIn(agonesv1.StateScheduled), calls: []*call{readyCall("")}, want: agonesv1.StateReady,
		},
		"Ready waits for an address": {
			server: unplaced, calls: []*call{readyCall("")}, want: agonesv1.StateRequestReady,
		},
		"Ready ends the match that the game saw": {
			server: allocatedAt(earlier), calls: []*call{readyCall(match)}, want: agonesv1.StateReady,
		},
		"a repeated Ready loses to the first allocation": {
			server: allocatedAt(earlier), calls: []*call{readyCall("")}, want: agonesv1.StateAllocated, refusal: "had not seen",
		},
		"a late Ready loses to a newer allocation": {
			server: allocatedAt(earlier.Add(time.Nanosecond)), calls: []*call{readyCall(match)}, want: agonesv1.StateAllocated, refusal: "had not seen",
		},
		"Ready loses to a client that wrote only the state": {
			server: serverIn(agonesv1.StateAllocated), calls: []*call{readyCall("")}, want: agonesv1.StateAllocated, refusal: "had not seen",
		},
		"Ready wins over the game's own Allocate": {
			server: serverIn(agonesv1.StateReady), calls: []*call{allocateCall(), allocateCall(), readyCall("")}, want: agonesv1.StateReady,
		},
		"Ready wins over the game's own confirmation": {
			server: allocatedAt(earlier), calls: []*call{allocateCall(), readyCall(match)}, want: agonesv1.StateReady,
		},
		"the game's own Allocate does not hide an allocation that it missed": {
			server: allocatedAt(earlier), calls: []*call{allocateCall(), readyCall("")}, want: agonesv1.StateAllocated, refusal: "had not seen",
		},
		"Reserve loses to an allocation, or its end would offer a live match": {
			server: allocatedAt(earlier), calls: []*call{reserveCall("", 5)}, want: agonesv1.StateAllocated, refusal: "had not seen",
		},
		"Reserve may follow the match that the game saw": {
			server: allocatedAt(earlier), calls: []*call{reserveCall(match, 5)}, want: agonesv1.StateReserved,
		},
		"Ready cannot erase Shutdown": {
			server: serverIn(agonesv1.StateReady), calls: []*call{shutdownCall(), readyCall("")}, want: agonesv1.StateShutdown, refusal: "is Shutdown",
		},
		"Allocate fails after a scale-down chose the server": {
			server: serverIn(agonesv1.StateShutdown), calls: []*call{allocateCall()}, want: agonesv1.StateShutdown, refusal: "is Shutdown",
		},
		"Allocate fails on a server that is being deleted": {
			server: deleting(serverIn(agonesv1.StateReady)), calls: []*call{allocateCall()}, want: agonesv1.StateReady, refusal: "being deleted",
		},
		"Reserve fails on an Unhealthy server": {
			server: serverIn(agonesv1.StateUnhealthy), calls: []*call{reserveCall("", 0)}, want: agonesv1.StateUnhealthy, refusal: "is Unhealthy",
		},
		"Shutdown works from Unhealthy": {
			server: serverIn(agonesv1.StateUnhealthy), calls: []*call{shutdownCall()}, want: agonesv1.StateShutdown,
		},
		"Shutdown works from Error": {
			server: serverIn(agonesv1.StateError), calls: []*call{shutdownCall()}, want: agonesv1.StateShutdown,
		},
		"Shutdown leaves the state of a deleted server alone": {
			server: deleting(allocatedAt(earlier)), calls: []*call{shutdownCall()}, want: agonesv1.StateAllocated,
		},
		"missed pings fail an Allocated server": {
			server: allocatedAt(earlier), calls: []*call{unhealthyCall()}, want: agonesv1.StateUnhealthy,
		},
		"missed pings do not undo Shutdown": {
			server: serverIn(agonesv1.StateShutdown), calls: []*call{unhealthyCall()}, want: agonesv1.StateShutdown,
		},
		"a call from a newer sidecar is refused and blocks nothing": {
			server: serverIn(agonesv1.StateScheduled), calls: []*call{{}, readyCall("")}, want: agonesv1.StateReady, refusal: "does not know",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := batchOf(1, tc.calls...).applyTo(tc.server)
			if got := tc.server.Status.State; got != tc.want {
				t.Errorf("state = %s, want %s", got, tc.want)
			}
			checkRefusal(t, result, tc.refusal)
		})
	}
}

// checkRefusal expects one refusal that holds the text, or none if that is empty.
func checkRefusal(t *testing.T, result outcome, text string) {
	t.Helper()
	if text == "" && len(result.refusals) == 0 || text != "" && len(result.refusals) == 1 && strings.Contains(result.refusals[0].GetReason(), text) {
		return
	}
	t.Errorf("refusals = %v, want %q", result.refusals, text)
}

func TestReservationNeverEndsEarly(t *testing.T) {
	for name, tc := range map[string]struct {
		late    time.Duration
		seconds int64
		want    time.Time
	}{
		"on the second":      {seconds: 10, want: noon().Add(10 * time.Second)},
		"within a second":    {late: time.Millisecond, seconds: 10, want: noon().Add(11 * time.Second)},
		"the longest number": {seconds: math.MaxInt64, want: noon().Add(maxReservation)},
	} {
		t.Run(name, func(t *testing.T) {
			gs, calls := serverIn(agonesv1.StateReady), batchOf(1, reserveCall("", tc.seconds))
			calls.now = noon().Add(tc.late)
			calls.applyTo(gs)
			if got := gs.Status.ReservedUntil; got == nil || !got.Time.Equal(tc.want) {
				t.Errorf("reservedUntil = %v, want %v", got, tc.want)
			}
		})
	}
}

func TestAnyStateCallEndsAReservation(t *testing.T) {
	for _, next := range []*call{readyCall(""), allocateCall(), reserveCall("", 0), shutdownCall()} {
		gs := serverIn(agonesv1.StateReady)
		batchOf(1, reserveCall("", 10), next).applyTo(gs)
		if gs.Status.ReservedUntil != nil {
			t.Errorf("reservedUntil is still %v after %v", gs.Status.ReservedUntil, next)
		}
	}
}

func TestReadyBringsThePodsAddressInTheSameWrite(t *testing.T) {
	gs, calls := serverIn(agonesv1.StateScheduled), batchOf(1, readyCall(""))
	calls.pod.Status.PodIPs = []corev1.PodIP{{IP: "10.0.0.7"}}
	calls.applyTo(gs)
	if !slices.Contains(gs.Status.Addresses, corev1.NodeAddress{Type: agonesv1.AddressPodIP, Address: "10.0.0.7"}) {
		t.Errorf("addresses = %v, want the Pod's among them", gs.Status.Addresses)
	}
}

func TestAllocateConfirmsAndStamps(t *testing.T) {
	gs := allocatedAt(noon().Add(-time.Second))
	gs.Annotations[ledger.AnnotationConfirmBy] = noon().Format(time.RFC3339)
	batchOf(1, allocateCall()).applyTo(gs)
	if deadline, waiting := gs.Annotations[ledger.AnnotationConfirmBy]; waiting {
		t.Errorf("the server still waits for a confirmation by %s", deadline)
	}
	if got, want := gs.Annotations[agonesv1.AnnotationLastAllocated], "2030-01-01T12:00:00Z"; got != want {
		t.Errorf("last-allocated = %s, want %s", got, want)
	}
}
