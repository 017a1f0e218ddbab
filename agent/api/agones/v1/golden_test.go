package v1_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Sets are stored with this hash. If it changed, an upgrade could roll a Fleet out anew.
func TestTheHashOfATemplateIsStable(t *testing.T) {
	var empty, full agonesv1.GameServerTemplateSpec
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {labels: {game: arena}, annotations: {map: docks}}
spec:
  container: game
  ports: [{name: p, range: r, portPolicy: Static, container: game, containerPort: 1, hostPort: 2, protocol: TCP}]
  health: {disabled: true, initialDelaySeconds: 3, periodSeconds: 4, failureThreshold: 5}
  scheduling: Distributed
  sdkServer: {logLevel: Debug, grpcPort: 6, httpPort: 7}
  players: {initialCapacity: 8}
  counters: {rooms: {count: 1, capacity: 9}}
  lists: {players: {capacity: 10, values: [ada]}}
  eviction: {safe: Always}
  immutableReplicas: 1
  template: {spec: {containers: [{name: game, image: "arena:1", resources: {limits: {cpu: 500m}}}]}}
`), &full); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct{ got, want string }{
		"an empty template": {empty.Hash(), "7926a4b5635168348616819eccd87ce3"},
		"a full template":   {full.Hash(), "6164d66ac1ed93ed9327cf465738718c"},
	} {
		if tc.got != tc.want {
			t.Errorf("the hash of %s is %q, want %q", name, tc.got, tc.want)
		}
	}
}
