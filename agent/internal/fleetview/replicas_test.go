package fleetview

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

func TestAWorkingAutoscalerOutranksTheWrittenReplicas(t *testing.T) {
	type autoscalers = []autoscalingv1.FleetAutoscaler
	idle := autoscalers{{ObjectMeta: metav1.ObjectMeta{UID: "scaler"}}}
	working := autoscalers{idle[0]}
	working[0].Status = autoscalingv1.FleetAutoscalerStatus{LastAppliedPolicy: "Buffer", DesiredReplicas: 5}
	retargeted := autoscalers{working[0]}
	retargeted[0].Generation, retargeted[0].Status.ObservedGeneration = 2, 1
	five, growing := &Decision{Fleet: "fleet", By: "scaler", Size: 5, Writing: 5}, &Decision{Fleet: "fleet", By: "scaler", Size: 5, Writing: 7}

	for name, tc := range map[string]struct {
		decision      *Decision
		autoscalers   autoscalers
		sets          []int32
		written, want int32
	}{
		"a stale 0 is passed over":                   {decision: five, autoscalers: working, written: 0, want: 5},
		"so is a stale 50":                           {decision: five, autoscalers: working, written: 50, want: 5},
		"a new size waits for its write":             {decision: growing, autoscalers: working, written: 5, want: 5},
		"and counts once it is there":                {decision: growing, autoscalers: working, written: 7, want: 7},
		"an autoscaler that gave no size has no say": {decision: &Decision{Fleet: "fleet"}, autoscalers: working, written: 1, want: 1},
		"nor has a deleted one":                      {decision: five, written: 1, want: 1},
		"a new Fleet of the old name starts afresh":  {decision: &Decision{Fleet: "old", By: "scaler", Size: 5}, autoscalers: working, written: 1, want: 1},
		"after a restart the status stands in":       {autoscalers: working, sets: []int32{5}, written: 0, want: 5},
		"also for a larger figure":                   {autoscalers: working, sets: []int32{5}, written: 50, want: 5},
		"also during an update":                      {autoscalers: working, sets: []int32{4, 2}, written: 0, want: 5},
		"a growth that the status missed is kept":    {autoscalers: working, sets: []int32{7}, written: 7, want: 7},
		"another Fleet's size does not stand in":     {autoscalers: retargeted, sets: []int32{1}, written: 1, want: 1},
		"a status of no size does not stand in":      {autoscalers: idle, sets: []int32{5}, written: 0, want: 0},
	} {
		t.Run(name, func(t *testing.T) {
			view := &View{Fleet: &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{UID: "fleet"}, Spec: agonesv1.FleetSpec{Replicas: tc.written}}}
			for _, size := range tc.sets {
				view.Sets = append(view.Sets, Set{GameServerSet: &agonesv1.GameServerSet{Spec: agonesv1.GameServerSetSpec{Replicas: size}}})
			}
			var decisions Decisions
			if tc.decision != nil {
				decisions.Record(client.ObjectKeyFromObject(view.Fleet), *tc.decision)
			}
			if got := decisions.Replicas(view, tc.autoscalers); got != tc.want {
				t.Errorf("Replicas() = %d, want %d", got, tc.want)
			}
		})
	}
}
