package fleets_test

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func (f *fleet) awaitApplied(want string) {
	f.t.Helper()
	rig.Eventually(f.t, func() error {
		if got := f.autoscaler().Status.LastAppliedPolicy; got != want {
			return fmt.Errorf("the applied policy is %q, want %q", got, want)
		}
		return nil
	})
}

func scheduled(bounds, inner string) string {
	return fmt.Sprintf("type: Schedule, schedule: {between: {%s}, policy: {%s}}", bounds, inner)
}

func in(d time.Duration) string { return time.Now().Add(d).UTC().Format(`"2006-01-02T15:04:05Z"`) }

func TestACounterPolicyKeepsRoomFree(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0, withRooms(10))
	f.autoscale("type: Counter, counter: {key: rooms, bufferSize: 15, minCapacity: 20, maxCapacity: 100}", delay("0s"))
	f.await(counts{Ready: 2})
	matches := f.allocate(3, takingRooms(9))
	f.await(counts{Allocated: 3, Ready: 2})
	f.end(matches...)
	f.awaitSize(2)
	f.await(counts{Ready: 2})
}

func TestAListPolicyKeepsPlacesFree(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0, func(f *agonesv1.Fleet) {
		f.Spec.Template.Spec.Lists = map[string]agonesv1.ListStatus{"players": {Capacity: 3, Values: []string{}}}
	})
	f.autoscale("type: List, list: {key: players, bufferSize: 2, maxCapacity: 30}")
	f.allocate(1, func(request *allocationv1.GameServerAllocation) {
		request.Spec.Lists = map[string]allocationv1.ListAction{"players": {AddValues: []string{"a", "b"}}}
	})
	f.await(counts{Allocated: 1, Ready: 1})

	f.editAutoscaler(policy(t, "type: List, list: {key: guests, bufferSize: 2, maxCapacity: 30}"))
	wantMention(t, f.awaitAutoscaler("AbleToScale=False/PolicyFailed"), `no list "guests"`)
	f.awaitEvent("FleetAutoscaler", "Error calculating desired fleet size on FleetAutoscaler")
	must(t, f.sized(2))
}

func TestAChainFollowsItsScheduleAndPassesOverErrors(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(fmt.Sprintf("type: Chain, chain: [{id: launch, %s}, {type: Counter, counter: {key: absent, bufferSize: 1, maxCapacity: 9}}, {%s}]",
		scheduled("start: "+in(time.Hour), buffer(3, 10)), buffer(1, 10)), delay("0s"))
	f.awaitApplied("Chain:2:Buffer")
	f.await(counts{Ready: 1})

	f.editAutoscaler(func(a *autoscalingv1.FleetAutoscaler) {
		a.Spec.Policy.Chain[0].Schedule.Between.Start.Time = time.Now().Add(quiet)
	})
	f.awaitApplied("Chain:launch:Schedule")
	f.allocate(1)
	f.await(counts{Allocated: 1, Ready: 3})

	rig.Eventually(t, func() error { // on a slow machine, the end may pass before it is admitted
		a := f.autoscaler()
		a.Spec.Policy.Chain[0].Schedule.Between.End.Time = time.Now().Add(quiet)
		return cluster().Update(t.Context(), a)
	})
	f.awaitApplied("Chain:2:Buffer")
	f.await(counts{Allocated: 1, Ready: 1})

	// The expired schedule does not stand in the way of an edit.
	f.editAutoscaler(func(a *autoscalingv1.FleetAutoscaler) { a.Spec.Policy.Chain[2].Buffer.BufferSize.IntVal = 2 })
	f.await(counts{Allocated: 1, Ready: 2})
}

func TestAnInactiveScheduleIsQuiet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.await(counts{Ready: 1})
	f.autoscale(scheduled("start: "+in(time.Hour), buffer(3, 10)), everySecond)
	f.awaitAutoscaler("AbleToScale=True/NoActiveSchedule")
	version := f.autoscaler().ResourceVersion
	rig.Consistently(t, quiet, func() error {
		if f.autoscaler().ResourceVersion != version || len(f.events("FleetAutoscaler")) > 0 {
			return fmt.Errorf("the autoscaler wrote or warned: %+v", f.autoscaler().Status)
		}
		return f.sized(1)
	})
}

func TestAnAutoscalerWaitsForItsFleetAndOutranksAYoungerOne(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	f.autoscale(buffer(1, 10))
	f.awaitAutoscaler("AbleToScale=False/FailedGetFleet")
	f.awaitEvent("FailedGetFleet", fleetName)
	f.create(0)
	f.await(counts{Ready: 1})

	f.autoscale(buffer(2, 10), func(a *autoscalingv1.FleetAutoscaler) { a.Name = "younger" })
	f.awaitEvent("Overruled", fleetName)
	must(t, f.sized(1))
	must(t, cluster().Delete(t.Context(), f.autoscaler()))
	f.await(counts{Ready: 2})
}

func TestAnEditOfThePolicyDoesNotWaitForTheWindow(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(buffer(3, 10))
	f.allocate(1)
	f.await(counts{Allocated: 1, Ready: 3})
	f.editAutoscaler(policy(t, buffer(3, 0)))
	f.await(counts{Allocated: 1})
}

func TestAScheduledMinimumUnderTheBufferIsAcceptedWithAWarningAndTheLargerWins(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	apply := func(policy string, flags ...string) error {
		manifest := "apiVersion: autoscaling.agones.dev/v1\nkind: FleetAutoscaler\nmetadata: {name: arena}\nspec: {fleetName: arena, policy: {" + policy + "}}"
		_, err := cluster().TryKubectl(t, manifest, append([]string{"apply", "-n", f.namespace, "-f", "-"}, flags...)...)
		return err
	}
	const noBuffer = "type: Buffer, buffer: {minReplicas: 4, maxReplicas: 9}"
	wantMention(t, fmt.Sprint(apply(noBuffer)), "spec.policy.buffer.bufferSize")

	// kubectl fails for the warning only after the object is stored.
	err := apply(scheduled("", "type: Buffer, buffer: {bufferSize: 3, minReplicas: 1, maxReplicas: 9}"), "--warnings-as-errors")
	wantMention(t, fmt.Sprint(err), "the larger wins")
	f.await(counts{Ready: 3})

	must(t, apply(scheduled("", noBuffer)))
	f.await(counts{Ready: 4})
}

func TestAdmissionRefusesABadAutoscalerAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	for text, want := range map[string]string{
		"type: Wasm, wasm: {from: {url: {url: 'https://registry.example/scale.wasm'}}}": "does not offer the Wasm policy",
		"type: Chain": "spec.policy.chain",
		buffer(9, 1):  "spec.policy.buffer.bufferSize",
		scheduled("end: "+in(-time.Hour), buffer(1, 1)): "must not be in the past",
	} {
		err := cluster().Create(t.Context(), f.newAutoscaler(text))
		if !apierrors.IsInvalid(err) {
			t.Fatalf("%s: got %v, want Invalid", text, err)
		}
		wantMention(t, err.Error(), want)
	}
}
