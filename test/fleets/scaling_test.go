package fleets_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// quiet is how long a test watches for something that must not happen.
const quiet = 2 * time.Second

func TestAFleetFillsScalesAndThenWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, withRooms(4))
	f.await(counts{Ready: 3})
	f.allocate(1, takingRooms(1))
	f.kubectl("scale", "fleet", fleetName, "--replicas=6")
	f.await(counts{Ready: 5, Allocated: 1})
	f.wantCreated(6)

	status := f.get().Status
	want := agonesv1.ServerTotals{
		Replicas: 6, ReadyReplicas: 5, AllocatedReplicas: 1, States: counts{Ready: 5, Allocated: 1},
		Counters: map[string]agonesv1.AggregatedStatus{"rooms": {Count: 1, Capacity: 24, AllocatedCount: 1, AllocatedCapacity: 4}},
	}
	if diff := cmp.Diff(want, status.ServerTotals); diff != "" || status.Allocations != 1 {
		t.Errorf("%d allocations, want 1; totals (-want +got):\n%s", status.Allocations, diff)
	}
	rig.Eventually(t, func() error {
		if diff := cmp.Diff(want, f.sets()[0].Status.ServerTotals); diff != "" {
			return fmt.Errorf("the set's totals (-want +got):\n%s", diff)
		}
		return nil
	})

	var scale autoscalingv1.Scale
	must(t, cluster().SubResource("scale").Get(t.Context(), f.get(), &scale))
	if selected := strings.Fields(f.kubectl("get", "gs", "-o", "name", "-l", scale.Status.Selector)); scale.Status.Selector == "" || len(selected) != 6 || scale.Status.Replicas != 6 {
		t.Errorf("the scale subresource has %+v and selects %v, want 6 servers", scale.Status, selected)
	}

	f.awaitCondition("Ready=True")
	versions := func() string { return f.get().ResourceVersion + " " + f.sets()[0].ResourceVersion }
	settled := versions()
	rig.Consistently(t, quiet, func() error {
		if now := versions(); now != settled {
			return fmt.Errorf("the versions of the Fleet and its set went from %s to %s", settled, now)
		}
		return nil
	})
}

func TestScaleDownNeverBeatsAnAllocation(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 16)
	f.await(counts{Ready: 16})
	reserved := f.names()[:1]
	f.direct(rig.Call, "Reserve 1h", reserved...)
	f.awaitCount(1, inState(agonesv1.StateReserved))
	won := f.allocate(1)

	var mu sync.Mutex
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 3 {
				request := f.request()
				if err := cluster().Create(t.Context(), request); err == nil && request.Status.GameServerName != "" {
					mu.Lock()
					won = append(won, request.Status.GameServerName)
					mu.Unlock()
				}
			}
		})
	}
	f.edit(replicas(0))
	callers.Wait()

	f.await(counts{Reserved: 1, Allocated: int32(len(won))})
	if diff := cmp.Diff(slices.Sorted(slices.Values(won)), f.names(allocated)); diff != "" {
		t.Errorf("matches (-handed out +running):\n%s", diff)
	}
}

func TestScaleDownOrderFollowsTheScheduling(t *testing.T) {
	t.Parallel()
	for scheduling, want := range map[agonesv1.SchedulingStrategy][2]int{agonesv1.Packed: {0, 4}, agonesv1.Distributed: {2, 2}} {
		t.Run(string(scheduling), func(t *testing.T) {
			t.Parallel()
			small, large := cluster().PrivateNode(t, rig.Node{Pods: 2}), cluster().PrivateNode(t, rig.Node{Pods: 4})
			f := newFleet(t, 7, onNodes(small, large), func(f *agonesv1.Fleet) { f.Spec.Scheduling = scheduling })
			f.await(counts{Ready: 6, Starting: 1})
			f.edit(replicas(4))
			f.await(counts{Ready: 4})
			if got := [2]int{len(f.servers(onNode(small))), len(f.servers(onNode(large)))}; got != want {
				t.Errorf("the small and the large node kept %v, want %v", got, want)
			}
			f.wantCreated(7)
		})
	}
}

func TestPrioritiesChooseWhichServersGo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, withRooms(10), onNodes(cluster().PrivateNode(t, rig.Node{})))
	f.await(counts{Ready: 4})
	names := f.names()
	for i, count := range []int{9, 1, 7, 3} {
		f.kubectl("patch", "gs", names[i], "--type=merge", "-p", fmt.Sprintf(`{"status":{"counters":{"rooms":{"count":%d}}}}`, count))
	}
	rig.Eventually(t, func() error {
		if rooms := f.get().Status.Counters["rooms"]; rooms.Count != 20 {
			return fmt.Errorf("the Fleet counts %+v, want 20 rooms", rooms)
		}
		return nil
	})

	f.edit(replicas(2), func(f *agonesv1.Fleet) {
		f.Spec.Priorities = []agonesv1.Priority{{Type: agonesv1.PriorityCounter, Key: "rooms", Order: agonesv1.Descending}}
	})
	f.await(counts{Ready: 2})
	if diff := cmp.Diff([]string{names[0], names[2]}, f.names()); diff != "" || len(f.sets()) != 1 {
		t.Errorf("%d sets, want the same one; the fullest should stay (-want +got):\n%s", len(f.sets()), diff)
	}
}

func TestOverflowMarksTheExcessAndReachesOldSets(t *testing.T) {
	t.Parallel()
	overflow := func(label string) edit {
		return func(f *agonesv1.Fleet) {
			f.Spec.AllocationOverflow = &agonesv1.AllocationOverflow{Labels: map[string]string{label: "true"}, Annotations: map[string]string{"why": "surplus"}}
		}
	}
	marked := func(label string) filter {
		return func(gs *agonesv1.GameServer) bool {
			return gs.Labels[label] == "true" && gs.Annotations["why"] == "surplus"
		}
	}
	f := newFleet(t, 4, overflow("leaving"))
	f.allocate(4)
	f.edit(replicas(3))
	f.awaitCount(1, marked("leaving"))
	rig.Consistently(t, quiet, func() error { return f.count(1, marked("leaving")) })

	f.edit(build("v1"))
	f.awaitCount(4, marked("leaving"))
	f.edit(overflow("edited"))
	f.awaitCount(4, marked("edited"), marked("leaving"), allocated)
}

func TestAStandaloneSetKeepsItsSizeAndItsTemplate(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	const set = `
apiVersion: agones.dev/v1
kind: GameServerSet
metadata: {name: lone}
spec:
  replicas: 2
  template: {spec: {template: {spec: {containers: [{name: game, image: registry.example/game}]}}}}`
	cluster().Apply(t, f.namespace, set)
	f.awaitCount(2, ready)
	if diff := cmp.Diff(map[string]string{agonesv1.LabelGameServerSet: "lone", agonesv1.LabelFleet: ""}, f.servers()[0].Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}

	f.kubectl("delete", "gs", f.names()[0])
	f.awaitCount(2, ready)
	f.kubectl("scale", "gss", "lone", "--replicas=1")
	f.awaitCount(1)
	f.wantCreated(3)

	_, err := cluster().TryKubectl(t, strings.Replace(set, "example/game", "example/other", 1), "apply", "-n", f.namespace, "-f", "-")
	if err == nil || !strings.Contains(err.Error(), "template cannot be updated") {
		t.Errorf("a new template got %v, want a refusal", err)
	}
}

func TestAStatusRestoredFromABackupIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.await(counts{Ready: 1})
	f.kubectl("patch", "fleet", fleetName, "--subresource=status", "--type=merge", "-p", `{"status": {"observedGeneration": 900}}`)
	f.await(counts{Ready: 1})
}
