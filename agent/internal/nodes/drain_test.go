package nodes_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

func TestDrain(t *testing.T) {
	const (
		karpenter = `{key: karpenter.sh/disrupted, effect: NoSchedule}`
		deleted   = `metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`
	)
	type verdict struct{ draining, schedulable, tolerated bool }
	barred, tolerated, unbarred := verdict{draining: true}, verdict{draining: true, tolerated: true}, verdict{draining: true, schedulable: true}
	for name, tc := range map[string]struct {
		node, tolerations string
		want              verdict
	}{
		"a node pool's taint is no drain": {node: `spec: {taints: [{key: pool, effect: NoExecute}]}`},
		"nor is a mere candidate":         {node: `spec: {taints: [{key: DeletionCandidateOfClusterAutoscaler, effect: PreferNoSchedule}]}`},
		"a cordon":                        {node: `spec: {unschedulable: true}`, want: barred},
		"Karpenter":                       {node: `spec: {taints: [` + karpenter + `]}`, want: barred},
		"the cluster autoscaler":          {node: `spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, value: "17", effect: NoSchedule}]}`, want: barred},
		"a taint that was added":          {node: `spec: {taints: [{key: example.com/retiring, effect: NoExecute}]}`, want: barred},
		"one that only discourages":       {node: `spec: {taints: [{key: example.com/retiring, effect: PreferNoSchedule}]}`, want: unbarred},
		"a deletion":                      {node: deleted, tolerations: `[{operator: Exists}]`, want: unbarred},
		"a deletion with a taint":         {node: `{` + deleted + `, spec: {taints: [` + karpenter + `]}}`, want: barred},
		"a toleration of all":             {node: `spec: {unschedulable: true}`, tolerations: `[{operator: Exists}]`, want: tolerated},
		"a toleration of that taint":      {node: `spec: {taints: [` + karpenter + `]}`, tolerations: `[` + karpenter + `]`, want: tolerated},
		"a toleration of one out of two":  {node: `spec: {unschedulable: true, taints: [` + karpenter + `]}`, tolerations: `[` + karpenter + `]`, want: barred},
		"a toleration of another effect":  {node: `spec: {unschedulable: true}`, tolerations: `[{operator: Exists, effect: NoExecute}]`, want: barred},
	} {
		t.Run(name, func(t *testing.T) {
			drain, draining := nodes.DrainTaints{"example.com/retiring"}.Drain(parse[*corev1.Node](t, tc.node))
			got := verdict{draining, draining && drain.Schedulable(), drain.ToleratedBy(parse[[]corev1.Toleration](t, tc.tolerations))}
			if got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestDrainTaintsAreBareKeys(t *testing.T) {
	if err := (nodes.DrainTaints{"example.com/retiring", "Leaving"}).Validate(); err != nil {
		t.Error(err)
	}
	for _, key := range []string{"", "retiring:NoSchedule", "retiring=true"} {
		if err := (nodes.DrainTaints{"good", key}).Validate(); err == nil || !strings.Contains(err.Error(), `"`+key+`"`) {
			t.Errorf("Validate() = %v, want %q refused by name", err, key)
		}
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
