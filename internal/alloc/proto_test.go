package alloc_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

func message[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = protojson.Unmarshal(encoded, m)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func object[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestEveryFieldOfARequestConvertsBothWays(t *testing.T) {
	const alike = `
multiClusterSetting: {enabled: true, policySelector: {matchLabels: {region: eu}}}
scheduling: Distributed
priorities: [{type: List, key: players, order: Descending}]
metadata: {labels: {mode: duel}, annotations: {map: docks}}
counters: {rooms: {action: Increment, amount: 1, capacity: 0}}
lists: {players: {addValues: [a], deleteValues: [b], capacity: 8}}
`
	const filters = `
  matchLabels: {game: arena}
  matchExpressions: [{key: tier, operator: NotIn, values: [test]}]
  counters: {rooms: {minCount: 1, maxCount: 2, minAvailable: 3, maxAvailable: 4}}
  lists: {players: {containsValue: c, minAvailable: 5, maxAvailable: 6}}`
	request := message(t, &allocationpb.AllocationRequest{}, alike+"namespace: games\ngameServerSelectors:\n- gameServerState: ALLOCATED"+filters)
	spec := object[allocationv1.GameServerAllocationSpec](t, alike+"selectors:\n- gameServerState: Allocated"+filters)

	if diff := cmp.Diff(spec, alloc.SpecFromProto(request)); diff != "" {
		t.Errorf("SpecFromProto() (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(request, alloc.SpecToProto("games", &spec), protocmp.Transform()); diff != "" {
		t.Errorf("SpecToProto() (-want +got):\n%s", diff)
	}
}

func TestOlderFieldsOfARequest(t *testing.T) {
	for name, tc := range map[string]struct{ request, want string }{
		"metaPatch stands in for absent metadata": {`metaPatch: {labels: {a: b}}`, `{scheduling: Packed, metadata: {labels: {a: b}}}`},
		"even empty metadata wins over metaPatch": {`{metadata: {}, metaPatch: {labels: {a: b}}}`, `scheduling: Packed`},
		"preferred and required carry over": {
			`{preferredGameServerSelectors: [{matchLabels: {a: b}}], requiredGameServerSelector: {}}`,
			`{scheduling: Packed, preferred: [{matchLabels: {a: b}, gameServerState: Ready}], required: {gameServerState: Ready}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := alloc.SpecFromProto(message(t, &allocationpb.AllocationRequest{}, tc.request))
			if diff := cmp.Diff(object[allocationv1.GameServerAllocationSpec](t, tc.want), got); diff != "" {
				t.Errorf("SpecFromProto() (-want +got):\n%s", diff)
			}
		})
	}
}

func TestUnknownEnumNumbersFailValidation(t *testing.T) {
	spec := alloc.SpecFromProto(message(t, &allocationpb.AllocationRequest{},
		`{scheduling: 7, gameServerSelectors: [{gameServerState: 7}], priorities: [{type: 7, key: k, order: 7}]}`))
	spec.Default()
	if errs := spec.Validate(nil); len(errs) != 4 {
		t.Errorf("Validate() = %v, want four faults", errs)
	}
}

func TestEveryFieldOfAResponseConvertsBothWays(t *testing.T) {
	const alike = `
gameServerName: arena-1
address: 192.0.2.1
addresses: [{type: PodIP, address: 192.0.2.2}]
ports: [{name: default, port: 7000}]
nodeName: node-1
source: local
metadata: {labels: {mode: duel}, annotations: {map: docks}}
counters: {rooms: {count: 1, capacity: 2}}
lists: {players: {values: [a], capacity: 3}}
`
	response := message(t, &allocationpb.AllocationResponse{}, alike)
	status := object[allocationv1.GameServerAllocationStatus](t, alike+"state: Allocated")

	if diff := cmp.Diff(status, alloc.StatusFromProto(response)); diff != "" {
		t.Errorf("StatusFromProto() (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(response, alloc.StatusToProto(&status), protocmp.Transform()); diff != "" {
		t.Errorf("StatusToProto() (-want +got):\n%s", diff)
	}
}
