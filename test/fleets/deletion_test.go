package fleets_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func (f *fleet) awaitNothingLeft() {
	f.t.Helper()
	f.awaitCount(0)
	rig.Eventually(f.t, func() error {
		if sets, pods := len(f.sets()), len(f.pods()); sets+pods > 0 {
			return fmt.Errorf("%d sets and %d Pods are left", sets, pods)
		}
		return nil
	})
}

func deleteAFleetThatDoesNotFit(t *testing.T, size int32) {
	const fit = 5
	began := time.Now()
	f := newFleet(t, size, onNodes(cluster().PrivateNode(t, rig.Node{Pods: fit})))
	// Each step has the rig's patience to itself.
	const step = 500
	for reached := int32(step); reached < size; reached += step {
		rig.Eventually(t, func() error {
			if got := f.get().Status.Replicas; got < reached {
				return fmt.Errorf("%d servers, want %d", got, reached)
			}
			return nil
		})
	}
	f.await(counts{Ready: fit, Starting: size - fit})
	f.awaitCondition("ReplicaFailure=True/" + agonesv1.CauseUnschedulable)
	t.Logf("%d servers were created in %s", size, time.Since(began).Round(time.Millisecond))

	began = time.Now()
	must(t, cluster().Delete(t.Context(), f.get()))
	for left := int(size) - step; left > 0; left -= step {
		rig.Eventually(t, func() error {
			if got := f.history.size(); got > left {
				return fmt.Errorf("%d servers are left", got)
			}
			return nil
		})
	}
	f.awaitNothingLeft()
	t.Logf("and deleted in %s", time.Since(began).Round(time.Millisecond))
	f.wantCreated(int(size))
}

func TestDeletingAFleetThatDoesNotFitEnds(t *testing.T) {
	t.Parallel()
	deleteAFleetThatDoesNotFit(t, 40)
}

func TestDeletingAHugeFleetThatDoesNotFitEnds(t *testing.T) {
	size, err := strconv.ParseInt(os.Getenv("REGATTA_TEST_FLEET_SIZE"), 10, 32)
	if err != nil {
		t.Skip("takes minutes; set REGATTA_TEST_FLEET_SIZE=4000 to run it")
	}
	deleteAFleetThatDoesNotFit(t, int32(size))
}

func TestDeletingAFleetWhileItFillsStopsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4000, onNodes("no-such-node"))
	rig.Eventually(t, func() error {
		if f.history.size() == 0 {
			return fmt.Errorf("no server in %s yet", f.namespace)
		}
		return nil
	})
	// A finalizer keeps the deleted Fleet, and so the moment of its deletion, in sight.
	hold := func(finalizers ...string) edit { return func(f *agonesv1.Fleet) { f.Finalizers = finalizers } }
	f.edit(hold("example.com/hold"))
	must(t, cluster().Delete(t.Context(), f.get()))
	deleted := f.get().ResourceVersion
	f.edit(hold())
	f.awaitNothingLeft()

	late := 0
	for _, c := range f.past() {
		order, err := resourceversion.CompareResourceVersion(c.server.ResourceVersion, deleted)
		must(t, err)
		if c.kind == watch.Added && order > 0 {
			late++
		}
	}
	// Writes that were on their way cannot be called back.
	const batch = 64
	if t.Logf("%d servers were stored after the delete", late); late > batch {
		t.Errorf("that is more than the batch of %d that was under way", batch)
	}
}

func TestForegroundDeletionEndsAndCreatesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, build("v0", rig.StopAfter, "1s"))
	f.await(counts{Ready: 3})
	f.allocate(1)
	f.kubectl("delete", "fleet", fleetName, "--cascade=foreground", "--timeout="+rig.Timeout.String())
	must(t, f.count(0))
	f.awaitNothingLeft()
	f.wantCreated(3)
}

func TestOrphanedSetsAndServersRunOn(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	f.await(counts{Ready: 3})
	f.kubectl("delete", "fleet", fleetName, "--cascade=orphan", "--timeout="+rig.Timeout.String())
	sets := f.sets()
	if len(sets) != 1 || len(sets[0].OwnerReferences) > 0 {
		t.Fatalf("sets = %+v, want one without an owner", sets)
	}
	f.end(f.names()[0])
	rig.Eventually(t, func() error {
		if created := f.createdSince(0); created != 4 {
			return fmt.Errorf("%d servers were created, want the orphaned set to replace one of 3", created)
		}
		return f.count(3, ready)
	})

	f.kubectl("delete", "gss", sets[0].Name, "--cascade=orphan", "--timeout="+rig.Timeout.String())
	rig.Consistently(t, quiet, func() error { return f.count(3, ready) })
	f.wantCreated(4)

	// A new Fleet of the same name owns none of them, whatever their labels say.
	f.create(1)
	f.await(counts{Ready: 1})
	f.awaitCount(4, ready)
}
