package gameserverset

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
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
	if size.States.Failed() == 0 {
		return nil
	}
	owned := p.fleets.Servers.OwnedBy(p.set.UID)
	spent, next := size.Spent(owned, p.now)
	p.alarm.Set(next)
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
		for key, value := range marks.Labels {
			metav1.SetMetaDataLabel(&want.ObjectMeta, key, value)
		}
		for key, value := range marks.Annotations {
			metav1.SetMetaDataAnnotation(&want.ObjectMeta, key, value)
		}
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
