package placement_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// The tests in this file disturb the whole sandbox, so none is parallel.

func TestCapacityLeavesALostOrDrainedClusterAndComesBack(t *testing.T) {
	g := newGame(t)
	const (
		spec = "capacity: {buffer: 2, maxReplicas: 30}, placement: {regions: {eu: 1, us: 1}}, failover: {after: 2s}"
		home = "eu: v1 Allocated 1, v1 Ready 1; us: v1 Ready 1"
	)
	g.apply("v1", spec)
	rig.Eventually(t, g.reads("Ready"))

	sandbox.Cut(t, "agent-eu")
	g.startMatch("eu") // the cluster refills by itself
	rig.Eventually(t, g.has("eu: v1 Allocated 1, v1 Ready 1; us: v1 Ready 2"))
	rig.Eventually(t, g.reads("Ready", "FailedOver"))
	sandbox.Heal(t, "agent-eu")
	rig.Eventually(t, g.has(home))

	sandbox.CLI(t, "cluster", "drain", "-l", "region=eu", "--reason", "kernel upgrade")
	g.run("{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: eu, labels: {region: eu}}, spec: {cost: 2}}", "apply")
	rig.Eventually(t, g.has("eu: v1 Allocated 1; us: v1 Ready 2"))
	rig.Eventually(t, g.reads("Ready", "drained: kernel upgrade"))
	sandbox.CLI(t, "cluster", "uncordon", "eu")
	rig.Eventually(t, g.has(home))
}

func TestAClusterKeepsToItsPlacementAndScheduleWithoutTheHub(t *testing.T) {
	g, eu := newGame(t), sandbox.Cluster("eu")
	start := time.Now().Add(10 * time.Second).UTC().Format(time.RFC3339)
	g.apply("v1", "capacity: {buffer: 1, maxReplicas: 9, schedules: [{name: launch, start: '"+start+"', minReplicas: 3}]}, placement: {regions: {eu: 1}}")
	rig.Eventually(t, g.reads("Ready"))

	sandbox.Kill(t, "hub-1")
	defer sandbox.Start(t, "hub-1")
	sandbox.Kill(t, "agent-eu")
	eu.Kubectl(t, "delete", "fleetautoscaler", "arena", "-n", g.ns)
	sandbox.Start(t, "agent-eu")
	rig.Eventually(t, g.has("eu: v1 Ready 3"))
}

func TestAForgetfulHubChangesNothing(t *testing.T) {
	const (
		larger  = "capacity: {buffer: 2, maxReplicas: 30}, placement: {targets: [{clusterSelector: {matchLabels: {regatta.dev/cluster: eu}}}]}"
		running = "eu: v2 Ready 2"
	)
	g := newGame(t)
	data, backup := filepath.Join(sandbox.Dir, "data", "hub-etcd", "member"), t.TempDir()
	whileStopped := func(change func() error) {
		t.Helper()
		sandbox.Kill(t, "hub-1")
		sandbox.Kill(t, "etcd")
		if err := change(); err != nil {
			t.Fatal(err)
		}
		sandbox.Start(t, "etcd")
		sandbox.Start(t, "hub-1")
	}
	staysUntilApplied := func() {
		t.Helper()
		rig.Eventually(t, g.reads("Diverged"))
		rig.Consistently(t, 2*time.Second, g.has(running))
		sandbox.CLI(t, "allocate", "--fleet", "arena", "-n", g.ns)
		sandbox.Cluster("eu").Kubectl(t, "delete", "gameservers", "-n", g.ns, "--field-selector=status.state=Allocated", "--wait=false")
		if out := g.apply("v2", larger); !strings.Contains(out, "reclaimed") {
			t.Errorf("applying again printed %q", out)
		}
		rig.Eventually(t, g.reads("Ready"))
		rig.Eventually(t, g.has(running))
	}

	g.apply("v1", strings.Replace(larger, "buffer: 2", "buffer: 1", 1))
	rig.Eventually(t, g.reads("Ready"))
	whileStopped(func() error { return os.CopyFS(backup, os.DirFS(data)) })
	g.apply("v2", larger)
	rig.Eventually(t, g.has(running))

	whileStopped(func() error { return errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(backup))) })
	staysUntilApplied()

	whileStopped(func() error { return os.RemoveAll(data) })
	staysUntilApplied()

	for _, cluster := range sandbox.Clusters() { // the other tests need the labels that went with etcd
		g.run(fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: %s, labels: {region: %[1]s}}}", cluster.Name), "apply")
	}
}
