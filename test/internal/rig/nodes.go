package rig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	kindLabel       = "sandbox.regatta.dev/node"
	stateAnnotation = "sandbox.regatta.dev/state"
	privateTaint    = "sandbox.regatta.dev/private"
)

// Node describes a node to add. Every field may be left out.
type Node struct {
	Name                string
	Kind                NodeKind // Simulated by default
	Pods                int      // how many fit
	Labels, Annotations map[string]string
	Taints              []corev1.Taint
	Addresses           []corev1.NodeAddress
}

// AddNode adds a node for as long as the test runs, and returns its name once it takes Pods.
func (c *Cluster) AddNode(t testing.TB, node Node) string {
	t.Helper()
	name := cmp.Or(node.Name, "node-"+uniqueName(t))
	labels := map[string]string{
		kindLabel: string(cmp.Or(node.Kind, Simulated)), corev1.LabelHostname: name, corev1.LabelOSStable: "linux",
	}
	maps.Copy(labels, node.Labels)
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: node.Annotations},
		Spec:       corev1.NodeSpec{Taints: node.Taints},
		Status:     corev1.NodeStatus{Addresses: node.Addresses},
	}
	if node.Pods > 0 {
		object.Status.Capacity = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(node.Pods), resource.DecimalSI)}
	}
	must(t, c.Create(t.Context(), object))
	t.Cleanup(func() { c.RemoveNode(t, name) })
	c.awaitNode(t, name)
	return name
}

// PrivateNode adds a node that takes only Pods given to PinTo, so that its faults reach no other test.
func (c *Cluster) PrivateNode(t testing.TB, node Node) string {
	t.Helper()
	node.Taints = append(slices.Clone(node.Taints), corev1.Taint{Key: privateTaint, Effect: corev1.TaintEffectNoSchedule})
	return c.AddNode(t, node)
}

// PinTo keeps a Pod to the given nodes, private or not.
func PinTo(pod *corev1.PodSpec, nodes ...string) {
	pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: privateTaint, Operator: corev1.TolerationOpExists})
	if pod.Affinity == nil {
		pod.Affinity = &corev1.Affinity{}
	}
	among := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: nodes}
	pod.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{among}}},
	}}
}

func (c *Cluster) awaitNode(t testing.TB, name string) {
	t.Helper()
	Eventually(t, func() error {
		var node corev1.Node
		if err := c.Get(contextOf(t), client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return strings.HasPrefix(t.Key, "node.kubernetes.io/") && t.Key != corev1.TaintNodeUnschedulable
		}) {
			return fmt.Errorf("%s takes no Pods: ready is %t, and its taints are %v", name, ready, node.Spec.Taints)
		}
		return nil
	})
}

// Cordon marks a node unschedulable.
func (c *Cluster) Cordon(t testing.TB, node string) { t.Helper(); c.setUnschedulable(t, node, true) }

// Uncordon undoes Cordon.
func (c *Cluster) Uncordon(t testing.TB, node string) { t.Helper(); c.setUnschedulable(t, node, false) }

func (c *Cluster) setUnschedulable(t testing.TB, node string, to bool) {
	t.Helper()
	must(t, c.Patch(contextOf(t), nodeNamed(node), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, to))))
}

// SilenceNode stops a node's kubelet. The Node and its Pods remain, its games
// play on, and Kubernetes calls it unreachable some 15 seconds later.
func (c *Cluster) SilenceNode(t testing.TB, node string) {
	t.Helper()
	must(t, c.annotate(t, nodeNamed(node), stateAnnotation, "silent"))
}

// RemoveNode deletes a Node, which kills its containers and leaves its Pods behind.
func (c *Cluster) RemoveNode(t testing.TB, node string) {
	t.Helper()
	must(t, client.IgnoreNotFound(c.Delete(contextOf(t), nodeNamed(node))))
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}
