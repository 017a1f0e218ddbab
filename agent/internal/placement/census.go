package placement

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// unschedulablePoll is how often the Pods of waiting servers are looked at again.
const unschedulablePoll = 2 * time.Second

// census counts a placed Fleet's servers, as PlacementStatus describes.
type census struct {
	replicas, ready, inUse, reserved, unschedulable, updated, outdated int32

	asked     int32     // the replicas that its sets ask for
	recountAt time.Time // set while a server waits for a node
}

// count renews the state's census.
func (c *Controller) count(ctx context.Context, s *state, found objects) error {
	if found.fleet == nil || found.handMade {
		s.census = census{}
		return nil
	}
	var sets agonesv1.GameServerSetList
	if err := c.client.List(ctx, &sets, client.InNamespace(s.held.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the Fleet's sets: %w", err)
	}
	var total census
	now := time.Now()
	for i := range sets.Items {
		set := &sets.Items[i]
		if !metav1.IsControlledBy(set, found.fleet) {
			continue
		}
		total.asked += set.Spec.Replicas
		current := s.held.Fleet != nil && set.MadeFrom(cmp.Or(s.template, &s.held.Fleet.Template))
		for _, gs := range c.opts.Servers.OwnedBy(set.UID) {
			if gs.Terminating() {
				continue
			}
			total.add(gs.Status.State, current)
			if gs.Status.State.Starting() && gs.Status.NodeName == "" {
				total.recountAt = now.Add(unschedulablePoll)
				if c.isUnschedulable(ctx, gs, now) {
					total.unschedulable++
				}
			}
		}
	}
	s.census = total
	return nil
}

func (n *census) add(state agonesv1.GameServerState, current bool) {
	n.replicas++
	ready := state == agonesv1.StateReady
	switch state {
	case agonesv1.StateReady:
		n.ready++
	case agonesv1.StateAllocated:
		n.inUse++
	case agonesv1.StateReserved:
		n.inUse++
		n.reserved++
	}
	switch {
	case current && (ready || state.InUse()):
		n.updated++
	case !current && !state.InUse():
		n.outdated++
	}
}

// isUnschedulable also counts a Pod that a quota keeps from being created.
func (c *Controller) isUnschedulable(ctx context.Context, gs *agonesv1.GameServer, now time.Time) bool {
	if now.Sub(gs.CreationTimestamp.Time) < c.opts.UnschedulableAfter {
		return false
	}
	var pod corev1.Pod
	if c.client.Get(ctx, servers.Key(gs), &pod, client.UnsafeDisableDeepCopy) != nil {
		return gs.Reason().Cause == agonesv1.CauseQuotaExceeded
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}

func (n *census) report(status *uplinkv1.PlacementStatus) {
	status.Replicas, status.Ready, status.InUse, status.Reserved = n.replicas, n.ready, n.inUse, n.reserved
	status.Unschedulable, status.Updated, status.Outdated = n.unschedulable, n.updated, n.outdated
}
