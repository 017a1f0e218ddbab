// Package takeover finds what stands between a cluster that Agones has run and the agent.
package takeover

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Agones's Pods that could write a GameServer have one of these roles.
var agonesRoles = []labels.Set{
	{"agones.dev/role": "controller"},
	{"agones.dev/role": "extensions"},
	{"multicluster.agones.dev/role": "allocator"},
}

// RunningAgones returns the namespace/name of each Pod of Agones that could write a GameServer.
func RunningAgones(ctx context.Context, c client.Reader) ([]string, error) {
	var running []string
	for _, role := range agonesRoles {
		var pods corev1.PodList
		if err := c.List(ctx, &pods, client.MatchingLabels(role), unfinished); err != nil {
			return nil, fmt.Errorf("look for the Pods of Agones: %w", err)
		}
		running = append(running, agonesAmong(pods.Items)...)
	}
	return running, nil
}

// unfinished selects the Pods that run or may yet.
var unfinished = client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}

func agonesAmong(pods []corev1.Pod) []string {
	var names []string
	for i := range pods {
		if pod := &pods[i]; isAgones(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return names
}

func isAgones(pod *corev1.Pod) bool {
	// The agent's own Pods may carry the roles too, for the sake of dashboards.
	return pod.Labels["app.kubernetes.io/name"] != "regatta-agent" &&
		slices.ContainsFunc(agonesRoles, func(role labels.Set) bool { return role.AsSelector().Matches(labels.Set(pod.Labels)) })
}
