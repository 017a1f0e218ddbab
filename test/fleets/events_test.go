package fleets_test

import (
	"testing"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Normal events are shed under load, so this runs before the parallel tests.
func TestEachStepLeavesAnEvent(t *testing.T) {
	f := newFleet(t, 0)
	f.awaitCondition("Ready=True")
	set := f.get().Status.CurrentSet
	f.autoscale("type: Chain, chain: [{id: only, " + buffer(1, 5) + "}]")
	f.await(counts{Ready: 1})
	f.edit(build("v1"), func(f *agonesv1.Fleet) { f.Spec.Scheduling = agonesv1.Distributed })

	for reason, text := range map[string]string{
		"CreatingGameServerSet": set,
		"ChainPolicy":           "Chain:only:Buffer",
		"AutoScalingFleet":      "Scaling Fleet arena from 0 to 1",
		"ScalingGameServerSet":  set + " from 0 to 1",
		"SuccessfulCreate":      set + "-",
		"UpdatingGameServerSet": set,
		"SuccessfulDelete":      "in state Ready",
		"DeletingGameServerSet": set,
	} {
		f.awaitEvent(reason, text)
	}
}
