package sidecars

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

type call = sidecarv1.Call

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func serverIn(state agonesv1.GameServerState) *agonesv1.GameServer {
	return &agonesv1.GameServer{Status: agonesv1.GameServerStatus{
		State:    state,
		Address:  "192.0.2.1",
		Counters: map[string]agonesv1.CounterStatus{"rooms": {Count: 4, Capacity: 10}},
		Lists:    map[string]agonesv1.ListStatus{"players": {Capacity: 3, Values: []string{"a", "b"}}},
	}}
}

// allocatedAt returns a server that an allocation took.
func allocatedAt(at time.Time) *agonesv1.GameServer {
	gs := serverIn(agonesv1.StateReady)
	gs.MarkAllocated(at)
	return gs
}

func deleting(gs *agonesv1.GameServer) *agonesv1.GameServer {
	gs.DeletionTimestamp = new(metav1.NewTime(noon()))
	return gs
}

// batchOf numbers the calls from first.
func batchOf(first uint64, calls ...*call) batch {
	for i, c := range calls {
		c.Sequence = first + uint64(i)
	}
	return batch{calls: calls, pod: &corev1.Pod{}, now: noon(), maxListCapacity: 1000}
}

func readyCall(seen string) *call {
	return &call{Change: &sidecarv1.Call_Ready{Ready: &sidecarv1.Ready{Allocation: seen}}}
}

func allocateCall() *call {
	return &call{Change: &sidecarv1.Call_Allocate{Allocate: &sidecarv1.Allocate{}}}
}

func reserveCall(seen string, seconds int64) *call {
	return &call{Change: &sidecarv1.Call_Reserve{Reserve: &sidecarv1.Reserve{Allocation: seen, Seconds: seconds}}}
}

func shutdownCall() *call {
	return &call{Change: &sidecarv1.Call_Shutdown{Shutdown: &sidecarv1.Shutdown{}}}
}

func unhealthyCall() *call {
	return &call{Change: &sidecarv1.Call_Unhealthy{Unhealthy: &sidecarv1.Unhealthy{}}}
}

func labelCall(key, value string) *call {
	return &call{Change: &sidecarv1.Call_Label{Label: &sdkpb.KeyValue{Key: key, Value: value}}}
}

func annotationCall(key, value string) *call {
	return &call{Change: &sidecarv1.Call_Annotation{Annotation: &sdkpb.KeyValue{Key: key, Value: value}}}
}

func counterCall(change *sidecarv1.CounterChange) *call {
	return &call{Change: &sidecarv1.Call_Counter{Counter: change}}
}

func listCall(change *sidecarv1.ListChange) *call {
	return &call{Change: &sidecarv1.Call_List{List: change}}
}
