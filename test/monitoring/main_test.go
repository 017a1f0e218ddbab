// Package monitoring_test holds the metrics reference, the rules and the dashboards to what real hubs and agents export.
package monitoring_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// game is a test's namespace.
type game struct {
	t       *testing.T
	sandbox *rig.Sandbox
	ns      string
}

func newGame(t *testing.T, sandbox *rig.Sandbox) game { return game{t, sandbox, sandbox.Namespace(t)} }

const template = `{spec: {ports: [{containerPort: 7654}], counters: {rooms: {count: 1, capacity: 4}}, lists: {players: {capacity: 8}},
  template: {spec: {containers: [{name: game, image: game}]}}}}`

func (g game) globalFleet(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: %s, namespace: %s}, spec: {fleet: {template: %s}, %s}}\n",
		name, g.ns, template, spec)
}

// send runs apply or delete. Either can be repeated, should the hub's etcd be slow.
func (g game) send(verb, policies string) {
	g.t.Helper()
	rig.Eventually(g.t, func() error {
		cmd := g.sandbox.Command(g.t, verb, "-f", "-")
		cmd.Stdin = strings.NewReader(policies)
		_, err := rig.Output(cmd)
		return err
	})
}

func (g game) allocate(fleet, id string) *hubv1.AllocateResponse {
	g.t.Helper()
	server := &hubv1.AllocateResponse{}
	rig.Eventually(g.t, func() error {
		reply, err := g.sandbox.TryCLI(g.t, "allocate", "-n", g.ns, "--fleet", fleet, "--request-id", id, "--wait", "30s", "-o", "json")
		return cmp.Or(err, protojson.Unmarshal([]byte(reply), server))
	})
	return server
}

func (g game) crash(cluster, server string) {
	g.t.Helper()
	g.sandbox.Cluster(cluster).Annotate(g.t, g.ns, server, rig.Exit, "1")
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(rig.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
