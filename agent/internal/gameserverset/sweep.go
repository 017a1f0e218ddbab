package gameserverset

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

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
	if states := r.fleets.Census.Set(set).States; states.Total() == states.Terminating {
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
