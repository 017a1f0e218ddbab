package servers

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestGuardedPatch(t *testing.T) {
	seen := &agonesv1.GameServer{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", Labels: map[string]string{"a": "1", "b": "2"}},
		Status:     agonesv1.GameServerStatus{State: agonesv1.StateReady, Counters: map[string]agonesv1.CounterStatus{"rooms": {}}},
	}
	for name, tc := range map[string]struct {
		change func(*agonesv1.GameServer)
		want   string
	}{
		"no change is no write": {change: func(*agonesv1.GameServer) {}},
		"the template is never written": {
			change: func(gs *agonesv1.GameServer) { gs.Spec.Template.Spec.Containers = []corev1.Container{{Name: "other"}} },
		},
		"a change carries the version that was seen": {
			change: func(gs *agonesv1.GameServer) { gs.Status.State, gs.ResourceVersion = agonesv1.StateAllocated, "" },
			want:   `{"metadata":{"resourceVersion":"7"},"status":{"state":"Allocated"}}`,
		},
		"a removed key is removed": {
			change: func(gs *agonesv1.GameServer) { delete(gs.Labels, "a") },
			want:   `{"metadata":{"labels":{"a":null},"resourceVersion":"7"}}`,
		},
		"a large count keeps every digit": {
			change: func(gs *agonesv1.GameServer) {
				gs.Status.Counters["rooms"] = agonesv1.CounterStatus{Capacity: math.MaxInt64}
			},
			want: `{"metadata":{"resourceVersion":"7"},"status":{"counters":{"rooms":{"capacity":9223372036854775807}}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := seen.DeepCopy()
			tc.change(want)
			if got, err := guardedPatch(seen, want); err != nil || string(got) != tc.want {
				t.Errorf("guardedPatch() = %s, %v, want %s", got, err, tc.want)
			}
		})
	}
}

func TestAServerWithABrokenTemplateIsStillRead(t *testing.T) {
	gs, err := decodeServer([]byte(`{"metadata":{"name":"a"},"status":{"state":"Allocated"},
		"spec":{"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":"lots"}}}]}}}}`))
	if err != nil || gs.Name != "a" || gs.Status.State != agonesv1.StateAllocated {
		t.Errorf("decodeServer() = %+v, %v, want the Allocated server a", gs, err)
	}
}
