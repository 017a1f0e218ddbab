// Package takeover finds what stands between a cluster that Agones has run and the agent.
package takeover

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RunningAgones returns the namespace/name of each Pod of Agones that could write a GameServer.
func RunningAgones(ctx context.Context, c client.Reader) ([]string, error) {
	var running []string
	for _, role := range []string{"agones.dev/role in (controller,extensions)", "multicluster.agones.dev/role=allocator"} {
		// The agent's own Pods may carry these labels too, for the sake of dashboards.
		selector, err := labels.Parse(role + ",app.kubernetes.io/name!=regatta-agent")
		if err != nil {
			return nil, fmt.Errorf("select the Pods of Agones: %w", err)
		}
		var pods corev1.PodList
		if err := c.List(ctx, &pods, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, fmt.Errorf("look for the Pods of Agones: %w", err)
		}
		for _, pod := range pods.Items {
			if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				running = append(running, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	return running, nil
}
