package gameservers_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func (p place) patchNode(name string, kind types.PatchType, patch string) {
	p.t.Helper()
	p.must(p.Patch(p.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(kind, []byte(patch))))
}

func tainting(key string, effect corev1.TaintEffect) func(place, string) {
	return func(p place, node string) {
		p.patchNode(node, types.JSONPatchType, fmt.Sprintf(`[{"op":"add","path":"/spec/taints/-","value":{"key":%q,"effect":%q}}]`, key, effect))
	}
}

// awaitUnschedulable waits until a server has found no node, and returns its name.
func (p place) awaitUnschedulable() (name string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		all := p.servers()
		i := slices.IndexFunc(all, func(gs agonesv1.GameServer) bool { return gs.Reason().Cause == agonesv1.CauseUnschedulable })
		if i < 0 {
			return fmt.Errorf("none of %d servers waits for a node", len(all))
		}
		name = all[i].Name
		return nil
	})
	return name
}

func TestEveryKindOfDrainRetiresOnlyWhatASetWillReplace(t *testing.T) {
	t.Parallel()
	for name, drain := range map[string]func(p place, node string){
		"a cordon":               func(p place, node string) { p.Cordon(p.t, node) },
		"Karpenter":              tainting("karpenter.sh/disrupted", corev1.TaintEffectNoSchedule),
		"the cluster autoscaler": tainting("ToBeDeletedByClusterAutoscaler", corev1.TaintEffectNoSchedule),
		"a taint of the user's":  tainting(ownDrainTaint, corev1.TaintEffectNoSchedule),
		"a held deletion": func(p place, node string) {
			p.patchNode(node, types.MergePatchType, `{"metadata":{"finalizers":["example.com/hold"]}}`)
			p.RemoveNode(p.t, node)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			node, spare := p.fleetOnOneNode(2)
			defer p.patchNode(node, types.MergePatchType, `{"metadata":{"finalizers":null}}`)
			match := p.allocate()
			idle := p.awaitReady(1, anywhere)[0].Name
			p.server("world", on(node))
			p.await("world", agonesv1.StateReady)

			drain(p, node)
			p.awaitGone(idle)
			p.awaitOffer(agonesv1.StateReady, "")
			p.awaitOffer(agonesv1.StateAllocated, "")

			// The replacement waits, rather than land on the same node and be retired in turn.
			replacement := p.awaitUnschedulable()
			p.PrivateNode(t, spare)
			if got := p.await(replacement, agonesv1.StateReady).Status.NodeName; got != spare.Name {
				t.Errorf("the replacement is on %s, want %s", got, spare.Name)
			}
			p.await(match, agonesv1.StateAllocated)
			p.await("world", agonesv1.StateReady)
		})
	}
}

func TestAWaitingServerTakesANodeWhoseDrainIsCalledOff(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	node, _ := p.fleetOnOneNode(1)
	tainting(ownDrainTaint, corev1.TaintEffectPreferNoSchedule)(p, node)
	replacement := p.awaitUnschedulable()
	p.Kubectl(t, "taint", "node", node, ownDrainTaint+"-")
	p.await(replacement, agonesv1.StateReady)
}

func TestARunningPodIsSparedByKarpenterUntilItsGameHasFailed(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("world", withPod(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "log-shipper", Image: "shipper"})
	}))
	p.startMatch("world")
	told := func(want string) func() error {
		return func() error {
			if got := p.pod("world").Annotations[agonesv1.PodAnnotationDoNotDisrupt]; got != want {
				return fmt.Errorf("%s is %q, want %q", agonesv1.PodAnnotationDoNotDisrupt, got, want)
			}
			return nil
		}
	}
	p.must(told("true")())
	// Without the annotation, the Pod is as Agones would have made it.
	p.Kubectl(t, "annotate", "pod", "world", "-n", p.ns, agonesv1.PodAnnotationDoNotDisrupt+"-")
	rig.Eventually(t, told("true"))

	p.Annotate(t, p.ns, "world", rig.Exit, "1")
	rig.Eventually(t, told(""))
	p.must(p.Clientset.PolicyV1().Evictions(p.ns).Evict(t.Context(), &policyv1.Eviction{ObjectMeta: p.meta("world")}))
	p.await("world", agonesv1.StateUnhealthy, "Crashed: ")
}
