package fleets_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// These tests stop the agent, so they do not run in parallel.

// whileStopped kills the agent, calls meanwhile, and starts the agent again.
func whileStopped(t *testing.T, meanwhile func()) {
	t.Helper()
	sandbox.Kill(t, "agent-eu")
	defer sandbox.Start(t, "agent-eu")
	meanwhile()
}

func TestARestartLosesNeitherAllocationsNorTheWindow(t *testing.T) {
	f := newFleet(t, 0)
	f.autoscale(buffer(2, 10))
	matches := f.allocate(3)
	f.await(counts{Allocated: 3, Ready: 2})
	f.direct(rig.Call, "Ready", matches[:2]...)
	f.await(counts{Allocated: 1, Ready: 4})
	before := f.names()

	whileStopped(t, func() {
		// What a crash between an allocation and the next status leaves behind:
		// one server newly Allocated, and one allocated again, which is no move.
		for _, seen := range []*agonesv1.GameServer{f.servers(allocated)[0], f.servers(ready)[0]} {
			gs := seen.DeepCopy()
			gs.MarkAllocated(time.Now())
			must(t, cluster().Patch(t.Context(), gs, client.MergeFrom(seen)))
		}
	})
	f.await(counts{Allocated: 2, Ready: 3})
	rig.Consistently(t, quiet, func() error {
		if got := f.get().Status.Allocations; got != 4 {
			return fmt.Errorf("status.allocations is %d, want 4", got)
		}
		return f.sized(5)
	})
	if diff := cmp.Diff(before, f.names()); diff != "" {
		t.Errorf("servers (-before +after):\n%s", diff)
	}
}

// agonesTemplate has the empty objects and the counter defaults that Agones stores, and Regatta would not.
const agonesTemplate = `{metadata: {labels: {build: v0}}, spec: {health: {}, sdkServer: {}, immutableReplicas: 1,
  counters: {rooms: {capacity: 4, count: 0}}, ports: [{name: default, containerPort: 7654}],
  template: {metadata: {creationTimestamp: null}, spec: {containers: [{name: game, image: "registry.example/game:v0", resources: {limits: {cpu: %s}}}]}}}}`

func TestASetStoredByAgonesIsAdoptedWithoutAnUpdate(t *testing.T) {
	f := noFleetYet(t)
	// Admission passes over the agent's account, so these are stored as written.
	store := func(manifest string) {
		_, err := cluster().TryKubectl(t, manifest, "create", "-n", f.namespace, "--as=system:serviceaccount:regatta-system:regatta-agent", "--validate=false", "-f", "-")
		must(t, err)
	}
	whileStopped(t, func() {
		store(fmt.Sprintf("apiVersion: agones.dev/v1\nkind: Fleet\nmetadata: {name: arena}\n"+
			"spec: {replicas: 2, scheduling: Packed, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%%, maxUnavailable: 25%%}}, template: "+agonesTemplate+"}", "100m"))
		store(fmt.Sprintf("apiVersion: agones.dev/v1\nkind: GameServerSet\n"+
			"metadata: {name: arena-old, labels: {agones.dev/fleet: arena}, ownerReferences: [{apiVersion: agones.dev/v1, kind: Fleet, name: arena, uid: %q, controller: true}]}\n"+
			"spec: {replicas: 2, scheduling: Packed, template: "+agonesTemplate+"}", f.get().UID, `"0.1"`))
		status := []byte(`{"status": {"replicas": 2, "readyReplicas": 2, "allocations": 41}}`)
		must(t, cluster().Status().Patch(t.Context(), f.get(), client.RawPatch(types.MergePatchType, status)))
	})
	f.await(counts{Ready: 2})
	if set := f.sets()[0]; set.Generation != 1 {
		t.Errorf("the adopted set was edited: %+v", set.Spec)
	}

	// An edit passes the Fleet through admission, which must leave its template equal.
	f.edit(replicas(3))
	f.allocate(1)
	f.await(counts{Ready: 2, Allocated: 1})
	if status := f.get().Status; len(f.sets()) != 1 || status.CurrentSet != "arena-old" || status.Allocations != 42 {
		t.Errorf("%d sets and status %+v, want only arena-old, and 42 allocations", len(f.sets()), status)
	}
	f.wantCreated(3)
}
