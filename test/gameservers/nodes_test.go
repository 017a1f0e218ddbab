package gameservers_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const budgetName = "agones-gameserver-safe-to-evict-false"

// fleetOnOneNode starts a Fleet on a node of its own. Nothing else fits it until
// the test adds the spare node.
func (p place) fleetOnOneNode(replicas int) (node string, spare rig.Node) {
	p.t.Helper()
	node, spare = p.PrivateNode(p.t, rig.Node{Name: p.ns + "-first"}), rig.Node{Name: p.ns + "-spare"}
	p.fleet("arena", int32(replicas), withPod(func(pod *corev1.PodSpec) { rig.PinTo(pod, node, spare.Name) }))
	p.awaitReady(replicas, anywhere)
	return node, spare
}

func onNode(name string) func(*agonesv1.GameServer) bool {
	return func(gs *agonesv1.GameServer) bool { return gs.Status.NodeName == name }
}

func (p place) awaitFleetCounts(ready, allocated int32) {
	p.t.Helper()
	const replicas = 3
	rig.Eventually(p.t, func() error {
		var fleet agonesv1.Fleet
		if err := p.Get(p.t.Context(), p.key("arena"), &fleet); err != nil {
			return err
		}
		if s := fleet.Status; s.Replicas != replicas || s.ReadyReplicas != ready || s.AllocatedReplicas != allocated {
			return fmt.Errorf("the Fleet counts %d servers, %d Ready and %d Allocated; want %d, %d and %d",
				s.Replicas, s.ReadyReplicas, s.AllocatedReplicas, replicas, ready, allocated)
		}
		return nil
	})
}

// It stops the agent, so it does not run in parallel.
func TestAFleetRefillsAfterItsOnlyNodeVanishedWithTheAgent(t *testing.T) {
	p := newPlace(t)
	node, spare := p.fleetOnOneNode(3)
	p.allocate()
	p.awaitFleetCounts(2, 1)
	lost := p.servers()

	sandbox.Kill(t, "agent-eu")
	p.RemoveNode(t, node)
	// Kubernetes does this too, but only after 40 seconds.
	p.must(p.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(p.ns), client.GracePeriodSeconds(0)))
	sandbox.Start(t, "agent-eu")

	for _, gs := range lost {
		p.awaitGone(gs.Name)
	}
	p.awaitFleetCounts(0, 0)
	p.awaitReady(3, onNode(p.PrivateNode(t, spare)))
	p.awaitFleetCounts(3, 0)
}

func TestASilentNodeLosesItsIdleServersAndKeepsItsMatches(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	node, spare := p.fleetOnOneNode(3)
	match := p.allocate()

	p.SilenceNode(t, node)
	p.await(match, agonesv1.StateAllocated, "NodeLost: ")
	if got := p.allocate(); got != "" {
		t.Fatalf("%s was handed out from a lost node", got)
	}
	p.awaitReady(2, onNode(p.PrivateNode(t, spare)))
	p.awaitFleetCounts(2, 1)
	id := p.await(match, agonesv1.StateAllocated).Annotations[agonesv1.AnnotationMatchID]

	p.must(p.Delete(t.Context(), p.pod(match), client.GracePeriodSeconds(0)))
	p.awaitEvent(match, "Pod is missing: NODE_LOST, match "+id)
	p.awaitGone(match)
	p.awaitFleetCounts(3, 0)
}

func TestADrainMovesIdleServersAndEndsWithTheMatch(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	node, spare := p.fleetOnOneNode(6)
	match := p.allocate()
	p.PrivateNode(t, spare)
	rig.Eventually(t, func() error { return p.Get(t.Context(), p.key(budgetName), &policyv1.PodDisruptionBudget{}) })

	drained := make(chan error, 1)
	go func() {
		_, err := p.TryKubectl(t, "", "drain", node, "--delete-emptydir-data", "--timeout="+rig.Timeout.String())
		drained <- err
	}()
	rig.Eventually(t, func() error {
		if !slices.ContainsFunc(p.servers(), func(gs agonesv1.GameServer) bool { return gs.Status.NodeName == spare.Name }) {
			return fmt.Errorf("no server has left %s", node)
		}
		return nil
	})
	for range 2 {
		rig.Eventually(t, func() error {
			name := p.allocate()
			if name == "" {
				return errors.New("no server is Ready yet")
			}
			if gs := p.await(name, agonesv1.StateAllocated); gs.Status.NodeName == node {
				t.Fatalf("the draining node got the match %s", name)
			}
			return nil
		})
	}
	p.awaitReady(3, onNode(spare.Name))

	// kubectl tries to evict again every 5 seconds.
	rig.Consistently(t, 6*time.Second, func() error {
		if len(drained) > 0 || p.pod(match).DeletionTimestamp != nil {
			return fmt.Errorf("the drain did not wait for %s", match)
		}
		return nil
	})
	p.Annotate(t, p.ns, match, rig.Call, "Shutdown")
	p.must(<-drained)
}

func TestTheBudgetIsRepairedAndSparesWhatIsSafeToEvict(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("never")
	p.server("on-upgrade", func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) {
		spec.Eviction = &agonesv1.Eviction{Safe: agonesv1.EvictionSafeOnUpgrade}
	})
	p.startMatch("never")
	p.startMatch("on-upgrade")

	budget := &policyv1.PodDisruptionBudget{ObjectMeta: p.meta(budgetName)}
	sound := func() error {
		if err := p.Get(t.Context(), p.key(budgetName), budget); err != nil {
			return err
		}
		if budget.Spec.MaxUnavailable.String() != "0%" || budget.Status.ObservedGeneration != budget.Generation || budget.Status.ExpectedPods != 1 {
			return fmt.Errorf("the budget is %+v with %+v", budget.Spec, budget.Status)
		}
		return nil
	}
	rig.Eventually(t, sound)
	p.must(p.Delete(t.Context(), budget))
	rig.Eventually(t, sound)
	p.must(p.Patch(t.Context(), budget, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"maxUnavailable":"100%"}}`))))
	rig.Eventually(t, sound)

	evict := func(name string) error {
		return p.Clientset.PolicyV1().Evictions(p.ns).Evict(t.Context(), &policyv1.Eviction{ObjectMeta: p.meta(name)})
	}
	if err := evict("never"); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		t.Errorf("evicting a server that is never safe to evict: %v", err)
	}
	p.must(evict("on-upgrade"))
	p.await("on-upgrade", agonesv1.StateUnhealthy, "PodDeleted: ")
}
