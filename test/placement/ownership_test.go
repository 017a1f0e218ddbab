package placement_test

import (
	"fmt"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestAHandMadeFleetIsLeftAloneUnlessItIsToBeAdopted(t *testing.T) {
	t.Parallel()
	g, eu := newGame(t), sandbox.Cluster("eu")
	eu.Apply(t, g.ns, "---\n{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena}, spec: {replicas: 1, template: "+template("mine")+"}}")
	untouched := func() error {
		var fleet agonesv1.Fleet
		if err := eu.Get(t.Context(), g.key(), &fleet); err != nil || fleet.Generation != 1 || len(fleet.Labels) > 0 {
			return fmt.Errorf("the Fleet has generation %d and labels %v: %w", fleet.Generation, fleet.Labels, err)
		}
		return nil
	}

	g.apply("v1", onlyInEU)
	rig.Eventually(t, g.reads("Blocked", "FleetExists"))
	g.run(g.policy("v1", onlyInEU), "delete")
	rig.Eventually(t, g.isGone)

	eu.Apply(t, g.ns, `---
{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: mine},
  spec: {fleetName: arena, policy: {type: Buffer, buffer: {bufferSize: 1, maxReplicas: 1}}}}`)
	g.apply("v1", onlyInEU+", adoptExisting: true")
	rig.Eventually(t, g.reads("Blocked", "OtherAutoscaler"))
	rig.Consistently(t, time.Second, untouched)

	rig.Eventually(t, g.has("eu: mine Ready 1"))
	g.startMatch("eu")
	eu.Kubectl(t, "delete", "fleetautoscaler", "mine", "-n", g.ns)
	rig.Eventually(t, g.has("eu: mine Allocated 1, v1 Ready 2"))
	rig.Eventually(t, g.reads("Ready"))
}

func TestHandEditsArePutBackUntilTheFleetIsOrphaned(t *testing.T) {
	t.Parallel()
	g, eu := newGame(t), sandbox.Cluster("eu")
	g.apply("v1", onlyInEU)
	rig.Eventually(t, g.reads("Ready"))
	if status, err := g.status(); err != nil || len(status.GetConditions()) > 0 {
		t.Fatalf("before any edit the conditions are %v: %v", status.GetConditions(), err)
	}
	raiseBuffer := func() {
		eu.Kubectl(t, "patch", "fleetautoscaler", "arena", "-n", g.ns, "--type=merge", "-p", `{"spec": {"policy": {"buffer": {"bufferSize": 3}}}}`)
	}

	raiseBuffer()
	rig.Eventually(t, g.reads("Ready", "the FleetAutoscaler was edited"))
	eu.Kubectl(t, "patch", "fleet", "arena", "-n", g.ns, "--type=merge", "-p", // as kubectl replace would, it strips our marks too
		"---\n{metadata: {labels: null, annotations: null}, spec: {template: "+template("mine")+"}}")
	rig.Eventually(t, g.reads("Ready", "the Fleet was edited"))
	eu.Kubectl(t, "delete", "fleetautoscaler", "arena", "-n", g.ns)
	rig.Eventually(t, g.reads("Ready", "the FleetAutoscaler was deleted"))
	rig.Eventually(t, g.has("eu: v1 Ready 2"))

	g.run(g.policy("v1", onlyInEU), "delete", "--orphan")
	rig.Eventually(t, g.isGone)
	raiseBuffer()
	rig.Eventually(t, g.has("eu: v1 Ready 3"))
}
