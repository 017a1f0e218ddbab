package v1_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const oneContainer = `template: {spec: {containers: [{name: game}]}}`

// causes shortens each error to its type and its field.
func causes(errs field.ErrorList) []string {
	var all []string
	for _, err := range errs {
		all = append(all, strings.TrimPrefix(string(err.Type), "FieldValue")+" "+err.Field)
	}
	return all
}

func TestGameServerValidation(t *testing.T) {
	for name, tc := range map[string]struct {
		metadata, spec string
		want, warned   []string
	}{
		"every policy, used rightly": {spec: oneContainer + `, ports: [{containerPort: 1}, {portPolicy: Passthrough},
			{portPolicy: Static, containerPort: 1, hostPort: 2}, {portPolicy: None, containerPort: 3, protocol: TCPUDP}]`},
		"a long name":     {metadata: "name: " + strings.Repeat("x", 64), spec: oneContainer, want: []string{"TooLong metadata.name"}},
		"player tracking": {spec: oneContainer + ", players: {}", want: []string{"Forbidden spec.players"}},
		"several containers and no choice": {
			spec: `template: {spec: {containers: [{name: a}, {name: b}]}}, ports: [{containerPort: 1, container: c}]`,
			want: []string{"Required spec.container", "Invalid spec.container"},
		},
		"every policy, used wrongly": {
			spec: oneContainer + `, ports: [{hostPort: 1}, {portPolicy: Passthrough, containerPort: 1}, {portPolicy: Static, containerPort: 1}, {portPolicy: None}]`,
			want: []string{
				"Required spec.ports[0].containerPort", "Forbidden spec.ports[0].hostPort", "Required spec.ports[1].containerPort",
				"Required spec.ports[3].containerPort",
			},
			warned: []string{"Required spec.ports[2].hostPort"},
		},
		"a port on an init container that ends": {
			spec: `template: {spec: {containers: [{name: game}], initContainers: [{name: once}, {name: voice, restartPolicy: Always}]}},
				ports: [{containerPort: 1, container: voice}, {containerPort: 2, container: once}]`,
			want: []string{"Invalid spec.ports[1].container"},
		},
		"resources": {
			spec: `template: {spec: {containers: [{name: game, resources: {limits: {cpu: 1}, requests: {cpu: 2, memory: -1}}}],
				initContainers: [{name: first, resources: {limits: {cpu: -1}}}]}}`,
			want: []string{
				"Invalid spec.template.spec.initContainers[0].resources.limits[cpu]",
				"Invalid spec.template.spec.containers[0].resources.requests",
				"Invalid spec.template.spec.containers[0].resources.requests[memory]",
			},
		},
		"the Pod's metadata": {
			spec: `template: {metadata: {labels: {a: "not a value"}, annotations: {"not a key": x}}, spec: {containers: [{name: game}]}}`,
			want: []string{"Invalid spec.template.metadata.labels", "Invalid spec.template.metadata.annotations"},
		},
		"first values that do not fit": {
			spec:   oneContainer + `, counters: {rooms: {count: 2, capacity: 1}}, lists: {players: {capacity: 1, values: [a, a]}}`,
			want:   []string{"Duplicate spec.lists[players].values[1]"},
			warned: []string{"Invalid spec.counters[rooms].count", "Invalid spec.lists[players].values"},
		},
		"one port for both SDK protocols":  {spec: oneContainer + ", sdkServer: {grpcPort: 9358}", want: []string{"Invalid spec.sdkServer.httpPort"}},
		"gRPC on the sidecar's probe port": {spec: oneContainer + ", sdkServer: {grpcPort: 9359}", warned: []string{"Invalid spec.sdkServer"}},
		"REST on the sidecar's probe port": {spec: oneContainer + ", sdkServer: {httpPort: 9359}", warned: []string{"Invalid spec.sdkServer"}},
		"a development server needs no container": {
			metadata: "annotations: {agones.dev/dev-address: 192.0.2.1}", spec: `ports: [{portPolicy: Static, hostPort: 1}]`,
		},
		"but an address and Static ports": {
			metadata: "annotations: {agones.dev/dev-address: laptop}", spec: `ports: [{containerPort: 1}]`,
			want: []string{"Invalid metadata.annotations.agones.dev/dev-address", "Required spec.ports[0].hostPort", "Required spec.ports[0].portPolicy"},
		},
		"a limit on matches": {
			metadata: `annotations: {regatta.dev/max-match-duration: 2 hours}`, spec: oneContainer,
			want: []string{"Invalid metadata.annotations.regatta.dev/max-match-duration"},
		},
		"timers": {
			metadata: `annotations: {regatta.dev/start-deadline: "60", regatta.dev/ttl-after-failed: -1s}`, spec: oneContainer,
			want: []string{"Invalid metadata.annotations.regatta.dev/start-deadline", "Invalid metadata.annotations.regatta.dev/ttl-after-failed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var gs agonesv1.GameServer
			if err := yaml.UnmarshalStrict([]byte("{metadata: {"+tc.metadata+"}, spec: {"+tc.spec+"}}"), &gs); err != nil {
				t.Fatal(err)
			}
			gs.Default()
			if diff := cmp.Diff(tc.want, causes(gs.Validate())); diff != "" {
				t.Errorf("causes (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(tc.warned, causes(gs.Warnings())); diff != "" {
				t.Errorf("warnings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestProbesGiveWayToTheSDKsPorts(t *testing.T) {
	for sdk, want := range map[agonesv1.SDKServer]int32{
		{GRPCPort: 9357, HTTPPort: 9358}: 9359,
		{GRPCPort: 9357, HTTPPort: 9359}: 9360,
		{GRPCPort: 9360, HTTPPort: 9359}: 9361,
	} {
		if got := sdk.HealthPort(); got != want {
			t.Errorf("%+v: HealthPort() = %d, want %d", sdk, got, want)
		}
	}
}

func TestAReasonIsOneBoundedLine(t *testing.T) {
	var gs agonesv1.GameServer
	gs.SetReason(agonesv1.Reason{Cause: "Crashed", Detail: "first:\n second " + strings.Repeat("é", 2000)})
	got := gs.Reason()
	if got.Cause != "Crashed" || !strings.HasPrefix(got.Detail, "first: second é") || !strings.HasSuffix(got.Detail, "é") || len(got.Detail) > 1024 {
		t.Errorf("Reason() = %+v, want one line of whole characters within 1 KiB", got)
	}
}
