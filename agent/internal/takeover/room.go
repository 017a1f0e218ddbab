package takeover

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// systemPoolTaint marks the nodes that Agones keeps for itself. The agent's chart tolerates it.
const systemPoolTaint = "agones.dev/agones-system"

// agentRequests are the default of the agent's chart.
var agentRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("128Mi"),
}

// room finds a cluster in which the agent would stay Pending after Agones has stopped. It preempts no Pod, since that could end a match.
func (s *Snapshot) room() []Finding {
	occupants := map[string][]corev1.Container{}
	for _, pod := range s.pods.Items {
		if !isAgones(&pod) {
			sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
			occupants[pod.Spec.NodeName] = slices.Concat(occupants[pod.Spec.NodeName], sidecars, pod.Spec.Containers)
		}
	}
	if slices.ContainsFunc(s.nodes.Items, func(node corev1.Node) bool { return admitsAgent(&node) && hasRoom(&node, occupants[node.Name]) }) {
		return nil
	}
	return []Finding{{
		Problem: "No Linux node has room for the agent, so nothing would be allocated from the moment that Agones stops until one has.",
		Remedy:  "Add a node first, or give the chart tolerations for one that has room.",
	}}
}

func admitsAgent(node *corev1.Node) bool {
	repels := func(taint corev1.Taint) bool {
		return taint.Key != systemPoolTaint && taint.Effect != corev1.TaintEffectPreferNoSchedule
	}
	return !nodes.DrainTaints{}.Closed(node) && node.Labels[corev1.LabelOSStable] != string(corev1.Windows) && !slices.ContainsFunc(node.Spec.Taints, repels)
}

func hasRoom(node *corev1.Node, occupants []corev1.Container) bool {
	for name, wanted := range agentRequests {
		free := node.Status.Allocatable[name].DeepCopy()
		for _, container := range occupants {
			free.Sub(container.Resources.Requests[name])
		}
		if free.Cmp(wanted) < 0 {
			return false
		}
	}
	return true
}

// hostNetwork carries over Agones's answer to an API server that cannot reach Pod addresses.
func (s *Snapshot) hostNetwork() []Finding {
	if !slices.ContainsFunc(s.pods.Items, func(pod corev1.Pod) bool { return isAgones(&pod) && pod.Spec.HostNetwork }) {
		return nil
	}
	return []Finding{{
		Problem: "Agones runs on the host's network, so the API server probably cannot reach Pod addresses.",
		Remedy:  "Give the chart --set hostNetwork=true",
	}}
}
