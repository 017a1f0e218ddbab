package v1_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

func parse(t *testing.T, spec string) *allocationv1.GameServerAllocation {
	t.Helper()
	var a allocationv1.GameServerAllocation
	if err := yaml.UnmarshalStrict([]byte(spec), &a.Spec); err != nil {
		t.Fatal(err)
	}
	return &a
}

func TestDefault(t *testing.T) {
	for name, tc := range map[string]struct{ spec, want string }{
		"an empty spec takes any Ready server, packed": {
			spec: `{}`,
			want: `{scheduling: Packed, required: {gameServerState: Ready}, selectors: [{gameServerState: Ready}]}`,
		},
		"preferred, then required, fill empty selectors": {
			spec: `{preferred: [{gameServerState: Allocated}], required: {matchLabels: {a: b}}}`,
			want: `{scheduling: Packed, preferred: [{gameServerState: Allocated}], required: {matchLabels: {a: b}, gameServerState: Ready},
  selectors: [{gameServerState: Allocated}, {matchLabels: {a: b}, gameServerState: Ready}]}`,
		},
		"given selectors are not added to": {
			spec: `{selectors: [{}], required: {matchLabels: {a: b}}, scheduling: Distributed}`,
			want: `{selectors: [{gameServerState: Ready}], required: {matchLabels: {a: b}}, scheduling: Distributed}`,
		},
		"priorities ascend": {
			spec: `{selectors: [{}], priorities: [{type: List, key: players}]}`,
			want: `{scheduling: Packed, selectors: [{gameServerState: Ready}], priorities: [{type: List, key: players, order: Ascending}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := parse(t, tc.spec)
			for range 2 { // the second time changes nothing
				got.Default()
				if diff := cmp.Diff(parse(t, tc.want), got); diff != "" {
					t.Errorf("Default() (-want +got):\n%s", diff)
				}
			}
		})
	}
}

func TestValidate(t *testing.T) {
	repeat := func(item string, n int) string { return "[" + strings.Repeat(item+",", n) + "]" }
	for name, tc := range map[string]struct{ spec, want string }{
		"an empty spec is valid":                  {`{}`, ""},
		"a maximum of 0 is no bound":              {`selectors: [{counters: {c: {minCount: 5}}}]`, ""},
		"an unknown action is left to be skipped": {`counters: {c: {action: Double, amount: 1}}`, ""},
		"the selector limit is inclusive":         {`selectors: ` + repeat("{}", allocationv1.MaxSelectors), ""},
		"unknown scheduling":                      {`scheduling: Tight`, "spec.scheduling"},
		"a state that cannot be allocated":        {`selectors: [{gameServerState: Reserved}]`, "spec.selectors[0].gameServerState"},
		"an unknown operator":                     {`selectors: [{matchExpressions: [{key: a, operator: Like}]}]`, "spec.selectors[0].matchExpressions[0].operator"},
		"a negative bound":                        {`selectors: [{lists: {l: {minAvailable: -1}}}]`, "spec.selectors[0].lists[l].minAvailable"},
		"a maximum under its minimum":             {`selectors: [{counters: {c: {minCount: 5, maxCount: 4}}}]`, "spec.selectors[0].counters[c].maxCount"},
		"an unused required is still checked":     {`{selectors: [{}], required: {gameServerState: Busy}}`, "spec.required.gameServerState"},
		"every fault of a priority is listed":     {`priorities: [{order: Up}]`, "spec.priorities[0].type spec.priorities[0].key spec.priorities[0].order"},
		"an action needs an amount":               {`counters: {c: {action: Increment}}`, "spec.counters[c].amount"},
		"an amount needs an action":               {`counters: {c: {amount: 1}}`, "spec.counters[c].action"},
		"a negative capacity":                     {`lists: {l: {capacity: -1}}`, "spec.lists[l].capacity"},
		"a label that Kubernetes would refuse":    {`metadata: {labels: {a: "b c"}}`, "spec.metadata.labels"},
		"one of Regatta's own keys":               {`metadata: {annotations: {regatta.dev/reason: x}}`, "spec.metadata.annotations[regatta.dev/reason]"},
		"a bad policy selector":                   {`multiClusterSetting: {enabled: true, policySelector: {matchLabels: {"a b": c}}}`, "spec.multiClusterSetting.policySelector.matchLabels"},
		"an unused one does no harm":              {`multiClusterSetting: {policySelector: {matchLabels: {"a b": c}}}`, ""},
		"too many selectors hide their faults":    {`selectors: ` + repeat("{gameServerState: Busy}", allocationv1.MaxSelectors+1), "spec.selectors"},
		"too many values":                         {`lists: {l: {addValues: ` + repeat("v", allocationv1.MaxValues+1) + `}}`, "spec.lists[l].addValues"},
	} {
		t.Run(name, func(t *testing.T) {
			a := parse(t, tc.spec)
			a.Default()
			var fields []string
			for _, err := range a.Validate() {
				fields = append(fields, err.Field)
			}
			if got := strings.Join(fields, " "); got != tc.want {
				t.Errorf("Validate() = %v, want faults at %q", a.Validate(), tc.want)
			}
		})
	}
}

func TestTheSearchForFaultsStopsOnceThereAreEnough(t *testing.T) {
	const values = 100
	expression := `{key: a, operator: In, values: [` + strings.Repeat(`"!",`, values) + `]},`
	selector := `{matchExpressions: [` + strings.Repeat(expression, 3) + `]},`
	a := parse(t, `preferred: [`+strings.Repeat(selector, 3)+`]`)
	a.Default()
	if got := len(a.Validate()); got != values {
		t.Errorf("Validate() found %d faults, want the %d of the first expression", got, values)
	}
}
