package gameserverset

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// shrink removes a batch of the surplus servers.
func (p *pass) shrink(ctx context.Context) error {
	if p.size().Surplus() == 0 {
		return nil
	}
	if live, err := p.refresh(ctx); !live {
		return err
	}
	order, err := p.removalOrder(ctx)
	if err != nil {
		return err
	}
	owned := p.fleets.Servers.OwnedBy(p.set.UID)
	var counts census.Counts
	for _, gs := range owned {
		counts.Add(gs)
	}
	surplus := scaling.Set{Replicas: p.set.Spec.Replicas, States: counts.States}.Surplus()
	return writeEach(order.Idle(owned)[:surplus], len(owned), func(gs *agonesv1.GameServer) error {
		if latest := p.cached(ctx); latest == nil || latest.Spec.Replicas > p.set.Spec.Replicas {
			return errOvertaken
		}
		return p.shutDown(ctx, gs)
	})
}

// removeFailed removes a batch of the Unhealthy and Error servers.
func (p *pass) removeFailed(ctx context.Context) error {
	size := p.size()
	if size.States.Failed() == 0 && p.fleets.Census.Set(p.set.UID).Kept <= scaling.MaxKept {
		return nil
	}
	owned := p.fleets.Servers.OwnedBy(p.set.UID)
	spent, next := size.Spent(owned, p.now)
	p.alarm.Set(next)
	spent = slices.DeleteFunc(spent, matchlog.Stale) // their matches' causes are yet to be read from their state
	return writeEach(spent, len(owned), func(gs *agonesv1.GameServer) error { return p.shutDown(ctx, gs) })
}

// shutDown is guarded by the version in which the server was seen idle or
// failed, so it loses to any allocation or reservation since.
func (p *pass) shutDown(ctx context.Context, gs *agonesv1.GameServer) error {
	p.notes.mu.Lock()
	p.notes.crashes.Excuse(gs.UID)
	p.notes.mu.Unlock()

	want := gs.DeepCopy()
	want.MarkShutdown()
	if _, err := p.fleets.Servers.Update(ctx, gs, want); err != nil {
		return fmt.Errorf("shut down GameServer %s: %w", gs.Name, err)
	}
	p.events.Normal(p.set, "SuccessfulDelete", fmt.Sprintf("Deleted GameServer %s in state %s", gs.Name, gs.Status.State))
	return nil
}

// markOverflow marks a batch of the Allocated servers beyond the set's replicas.
func (p *pass) markOverflow(ctx context.Context) error {
	marks := p.set.Spec.AllocationOverflow
	if marks == nil || p.size().States.Allocated <= p.set.Spec.Replicas {
		return nil
	}
	order, err := p.removalOrder(ctx)
	if err != nil {
		return err
	}
	owned := p.fleets.Servers.OwnedBy(p.set.UID)
	if len(order.Overflowing(owned, p.set.Spec.Replicas, marks)) == 0 {
		return nil
	}
	// Marks are never taken off, so they must not rest on a stale size.
	generation := p.set.Generation
	if live, err := p.refresh(ctx); !live || p.set.Generation != generation {
		return err
	}
	return writeEach(order.Overflowing(owned, p.set.Spec.Replicas, marks), len(owned), func(gs *agonesv1.GameServer) error {
		want := gs.DeepCopy()
		want.Labels = labels.Merge(want.Labels, marks.Labels)
		want.Annotations = labels.Merge(want.Annotations, marks.Annotations)
		if _, err := p.fleets.Servers.Update(ctx, gs, want); err != nil {
			return fmt.Errorf("mark GameServer %s as overflow: %w", gs.Name, err)
		}
		return nil
	})
}

func (p *pass) removalOrder(ctx context.Context) (scaling.RemovalOrder, error) {
	order := scaling.RemovalOrder{Scheduling: p.set.Spec.Scheduling, Priorities: p.set.Spec.Priorities, Load: p.fleets.Census.Load()}
	key, owned := p.fleetKey()
	if !owned {
		return order, nil
	}
	siblings, err := p.fleets.Sets(ctx, key)
	order.Updating = len(siblings) > 1
	return order, err
}

// Kubernetes's garbage collector deletes the servers of a deleted set, but at
// some 20 a second, which is minutes for a large one. The controller does the
// same work alongside it, and leaves to it whatever a restart interrupts.

// sweepDeleted handles a set that finalizers hold. Only a foreground deletion
// has its servers deleted at this point.
func (p *pass) sweepDeleted(ctx context.Context) error {
	if !slices.Contains(p.set.Finalizers, metav1.FinalizerDeleteDependents) {
		return nil
	}
	_, err := p.sweep(ctx, p.set.UID)
	return err
}

// sweepGone handles a set that has left the cache.
func (r *reconciler) sweepGone(ctx context.Context, key types.NamespacedName) error {
	notes, uid := r.memory.Recall(key)
	if notes == nil {
		return nil
	}
	var stored agonesv1.GameServerSet
	if err := r.api.Get(ctx, key, &stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("confirm that the set is gone: %w", err)
	}
	if stored.UID == uid {
		return nil
	}
	done, err := r.sweep(ctx, uid)
	if done {
		r.memory.Forget(key)
	}
	return err
}

// sweep deletes a batch of the servers that have no owner but the set. Each
// delete is guarded, so it fails on a server that has been orphaned since.
func (r *reconciler) sweep(ctx context.Context, set types.UID) (done bool, err error) {
	if counts := r.fleets.Census.Set(set); counts.States.Total()+counts.Kept == counts.States.Terminating {
		return true, nil
	}
	owned := r.fleets.Servers.OwnedBy(set)
	among := len(owned)
	left := slices.DeleteFunc(owned, func(gs *agonesv1.GameServer) bool {
		return gs.DeletionTimestamp != nil || len(gs.OwnerReferences) > 1
	})
	return len(left) == 0, writeEach(left, among, func(gs *agonesv1.GameServer) error {
		if err := r.fleets.Servers.Delete(ctx, gs); err != nil {
			return fmt.Errorf("delete GameServer %s: %w", gs.Name, err)
		}
		return nil
	})
}
