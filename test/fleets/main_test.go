// Package fleets_test runs Fleets, sets and autoscalers in a real cluster, on simulated nodes.
package fleets_test

import (
	"flag"
	"testing"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores. -parallel still overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	rig.Main(m, &sandbox, rig.Options{})
}

func cluster() *rig.Cluster { return sandbox.Cluster("eu") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
