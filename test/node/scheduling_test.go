//go:build kubelet && linux

package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

const agonesPool = "agones.dev/agones-system"

// addNode adds a Node with no kubelet, which is enough for the scheduler.
func (c *cluster) addNode(t *testing.T, name, system, memory string, inPool bool) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: system, corev1.LabelTopologyZone: "a", "stand-in": "true",
		}},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse(memory), corev1.ResourcePods: resource.MustParse("110"),
			},
		},
	}
	if inPool {
		node.Labels[agonesPool] = "true"
		node.Spec.Taints = []corev1.Taint{{Key: agonesPool, Value: "true", Effect: corev1.TaintEffectNoExecute}}
	}
	must(t, c.Create(t.Context(), node))
	rig.Eventually(t, func() error {
		must(t, c.Get(t.Context(), client.ObjectKeyFromObject(node), node))
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("%s is not ready", name)
		}
		return nil
	})
}

// schedule makes the pool's one Linux node the smallest, so that only a preference leads there.
func (c *cluster) schedule(t *testing.T) {
	const inNamespace = "--namespace=scheduling"
	c.addNamespace(t, "scheduling", "restricted")
	c.addNode(t, "pool", "linux", "2Gi", true)
	c.addNode(t, "windows", "windows", "64Gi", true)
	c.addNode(t, "games-1", "linux", "64Gi", false)
	c.addNode(t, "games-2", "linux", "64Gi", false)
	for name, options := range map[string][]string{
		"regatta-agent": {agentChart, "--show-only=templates/deployment.yaml"},
		"regatta-hub":   {hubChart, "--show-only=templates/statefulset.yaml", withEtcd},
	} {
		run(t, "kubectl", inNamespace, "create", "serviceaccount", name)
		objects := render(t, append(options, inNamespace, "--set=replicas=2,priorityClassName=system-cluster-critical", "--set-string=nodeSelector.stand-in=true")...)
		_, err := try(t, strings.Join(objects, "\n---\n"), "kubectl", "create", "--filename=-")
		must(t, err)

		var nodes []string
		rig.Eventually(t, func() error {
			nodes = strings.Fields(run(t, "kubectl", inNamespace, "get", "pods", "--selector=app.kubernetes.io/name="+name, "--output=jsonpath={..nodeName}"))
			if len(nodes) < 2 {
				return fmt.Errorf("%d Pods of %s have a node", len(nodes), name)
			}
			return nil
		})
		if slices.Sort(nodes); !strings.HasPrefix(nodes[0], "games-") || nodes[1] != "pool" {
			t.Errorf("%s runs on %v, want one replica in the pool and one beside the games", name, nodes)
		}
	}
	run(t, "kubectl", inNamespace, "delete", "deployments,statefulsets", "--all")
	run(t, "kubectl", "delete", "nodes", "--selector=stand-in")
}

// fillNode requests all the memory that is left, until the test ends. The test's games request none.
func (c *cluster) fillNode(t *testing.T) {
	var node corev1.Node
	must(t, c.Get(t.Context(), client.ObjectKey{Name: nodeName}, &node))
	var pods corev1.PodList
	must(t, c.List(t.Context(), &pods, client.MatchingFields{"spec.nodeName": nodeName}))
	left := node.Status.Allocatable.Memory()
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			left.Sub(*container.Resources.Requests.Memory())
		}
	}
	filler := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "filler"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "idle", Image: "idle:test", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: *left}},
		}}},
	}
	must(t, c.Create(t.Context(), filler))
	// This also fails if the agent has made room by preemption, as it could then end a match.
	t.Cleanup(func() { must(t, c.Delete(c.owner.Context(), filler)) })
	run(t, "kubectl", "wait", "--for=condition=PodScheduled", "pod/filler", "--timeout="+rig.Timeout.String())
}
