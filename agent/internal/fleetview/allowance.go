package fleetview

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// InCharge returns the autoscaler whose policy sized the Fleet last, or nil.
func InCharge(autoscalers []autoscalingv1.FleetAutoscaler) *autoscalingv1.FleetAutoscaler {
	for i := range autoscalers {
		if autoscalers[i].Status.LastAppliedPolicy != "" {
			return &autoscalers[i]
		}
	}
	return nil
}

// Allowance works out what the Fleet's autoscaler lets its sets create, as of now.
func (r *Reader) Allowance(ctx context.Context, view *View) (scaling.Allowance, error) {
	allowance := scaling.NoAutoscaler()
	autoscalers, err := r.Autoscalers(ctx, client.ObjectKeyFromObject(view.Fleet))
	autoscaler := InCharge(autoscalers)
	if err != nil || autoscaler == nil {
		return allowance, err
	}
	allowance.ReplaceErrors = true
	policy := autoscaler.Status.Buffer
	if policy == nil {
		return allowance, nil
	}
	states := view.Total.States
	allowance.Spare = max(0, r.BufferSize(ctx, view, policy).Replicas-states.Allocated)
	if autoscaler.CountsStopping() {
		allowance.Room = max(0, policy.MaxReplicas-states.Total())
		if allowance.Room == 0 {
			allowance.Room = max(0, policy.MaxReplicas-(states.Total()-r.onLostNodes(ctx, view).Servers))
		}
	}
	return allowance, nil
}

// BufferSize applies a Buffer policy to the Fleet.
func (r *Reader) BufferSize(ctx context.Context, view *View, policy *autoscalingv1.BufferPolicy) scaling.Size {
	usage := scaling.Usage{Allocated: view.Total.States.Allocated, Waiting: r.Waiting(view)}
	if size := scaling.Buffer(policy, usage); size.Limit != scaling.AtMaximum {
		return size
	}
	// Lost nodes matter only at the maximum, so only then are nodes looked at.
	usage.Lost = r.onLostNodes(ctx, view).Allocated
	return scaling.Buffer(policy, usage)
}

// Waiting counts the requests that wait for a server of the Fleet.
func (r *Reader) Waiting(view *View) int64 { return r.demand.Waiting(view.Fleet) }

func (r *Reader) onLostNodes(ctx context.Context, view *View) census.OnNode {
	var lost census.OnNode
	for _, set := range view.Sets {
		for name, here := range r.Census.NodesOf(set.UID) {
			if name != "" && r.lost(ctx, name) {
				lost.Servers += here.Servers
				lost.Allocated += here.Allocated
			}
		}
	}
	return lost
}

func (r *Reader) lost(ctx context.Context, name string) bool {
	var node corev1.Node
	if err := r.cache.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return apierrors.IsNotFound(err)
	}
	return nodes.Lost(&node)
}
