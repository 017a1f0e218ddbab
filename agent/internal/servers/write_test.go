package servers

import (
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

func TestFieldOwnersAreDroppedOnlyFromANewServerOfASet(t *testing.T) {
	set := []metav1.OwnerReference{{Kind: "GameServerSet", Controller: new(true)}}
	for name, tc := range map[string]struct {
		owners  []metav1.OwnerReference
		node    string
		dropped bool
	}{
		"a set's new server has no other owner":    {owners: set, dropped: true},
		"a running one may have been applied to":   {owners: set, node: "node-1"},
		"a single server may have been applied to": {},
	} {
		t.Run(name, func(t *testing.T) {
			seen := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", OwnerReferences: tc.owners}, Status: agonesv1.GameServerStatus{NodeName: tc.node}}
			want := seen.DeepCopy()
			want.Status.State = agonesv1.StateReady
			patch, err := guardedPatch(seen, want)
			if err != nil || strings.Contains(string(patch), `"managedFields":[{}]`) != tc.dropped || !strings.Contains(string(patch), `"resourceVersion":"7"`) {
				t.Errorf("guardedPatch() = %s, %v, want it guarded, and dropping the owners to be %t", patch, err, tc.dropped)
			}
		})
	}
}

func TestDroppingFieldOwnersKeepsRemovalsAndLargeCounts(t *testing.T) {
	seen := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: "7", Labels: map[string]string{"a": "1", "b": "2"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "GameServerSet", Controller: new(true)}},
	}}
	want := seen.DeepCopy()
	delete(want.Labels, "a")
	want.Status.Counters = map[string]agonesv1.CounterStatus{"rooms": {Capacity: math.MaxInt64}}
	patch, err := guardedPatch(seen, want)
	for _, part := range []string{`"managedFields":[{}]`, `"labels":{"a":null}`, `"capacity":9223372036854775807`} {
		if err != nil || !strings.Contains(string(patch), part) {
			t.Errorf("guardedPatch() = %s, %v, want %s in it", patch, err, part)
		}
	}
}

func TestAWriteThatIsKnownToHaveLostIsNotSent(t *testing.T) {
	store := &Store{view: newView()} // with no API server to send it to
	seen := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "9"}}
	latest, want := seen.DeepCopy(), seen.DeepCopy()
	latest.ResourceVersion, want.Status.State = "10", agonesv1.StateShutdown
	store.saw(latest)
	if _, err := store.Update(t.Context(), seen, want); !apierrors.IsConflict(err) {
		t.Errorf("Update() = %v, want a Conflict", err)
	}
	if err := store.Delete(t.Context(), seen); !apierrors.IsConflict(err) {
		t.Errorf("Delete() = %v, want a Conflict", err)
	}
}

func TestOnlyEqualTemplatesAreShared(t *testing.T) {
	decode := newDecoder()
	game := func(image string) *corev1.Container {
		gs, err := decode.server([]byte(`{"spec":{"template":{"spec":{"containers":[{"image":"` + image + `"}]}}}}`))
		if err != nil {
			t.Fatal(err)
		}
		return &gs.Spec.Template.Spec.Containers[0]
	}
	if first, other, again := game("v1"), game("v2"), game("v1"); first != again || first.Image != "v1" || other.Image != "v2" {
		t.Errorf("decoded %p %q, %q and %p, want v1, v2, and the first again", first, first.Image, other.Image, again)
	}
}

func TestOnlyEqualLabelsAndOwnersAreShared(t *testing.T) {
	decode := newDecoder()
	of := func(set string) *agonesv1.GameServer {
		gs, err := decode.server([]byte(`{"metadata":{"labels":{"set":"` + set + `"},"ownerReferences":[{"name":"` + set + `"}]}}`))
		if err != nil || gs.Labels["set"] != set || gs.OwnerReferences[0].Name != set {
			t.Fatalf("server() = %+v, %v, want one of the set %s", gs, err, set)
		}
		return gs
	}
	if first, _, again := of("a"), of("b"), of("a"); &first.OwnerReferences[0] != &again.OwnerReferences[0] {
		t.Error("two servers of one set have their own copies of its reference")
	}
}

func TestAServerWithABrokenTemplateIsStillRead(t *testing.T) {
	gs, err := newDecoder().server([]byte(`{"metadata":{"name":"a"},"status":{"state":"Allocated","reservedUntil":"soon"},
		"spec":{"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":"lots"}}}]}}}}`))
	if err != nil || gs.Name != "a" || gs.Status.State != agonesv1.StateAllocated {
		t.Errorf("server() = %+v, %v, want the Allocated server a", gs, err)
	}
}
