package gameserverset

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// heldBackRecheck is how often a set that its autoscaler holds back looks again.
// That catches what is no event of its own, such as another set's Pod stopping.
const heldBackRecheck = 500 * time.Millisecond

// grow creates a batch of the missing servers.
func (p *pass) grow(ctx context.Context) error {
	missing, allowed, err := p.missing(ctx)
	if missing == 0 || err != nil {
		p.notes.refusal = control.Refusal{}
		return err
	}
	verdict := p.verdict()
	if verdict.Permitted == 0 || p.notes.refusal.Waiting(&p.alarm) {
		return nil
	}
	if live, err := p.ownersLive(ctx); !live {
		return err
	}
	if allowed.Room != scaling.Unlimited {
		p.capped.Lock()
		defer p.capped.Unlock()
	}
	if missing, _, err = p.missing(ctx); missing == 0 || err != nil {
		return err
	}
	if verdict.Looping {
		p.notes.mu.Lock()
		p.notes.crashes.Probed(p.now)
		p.notes.mu.Unlock()
	}
	p.create(ctx, min(missing, verdict.Permitted, minBatch))
	return nil
}

// missing is how many servers the set lacks and its Fleet allows.
func (p *pass) missing(ctx context.Context) (int32, scaling.Allowance, error) {
	size, allowed := p.size(), scaling.NoAutoscaler()
	if size.States.Live() >= size.Replicas {
		return 0, allowed, nil
	}
	if key, owned := p.fleetKey(); owned {
		view, err := p.fleets.View(ctx, key)
		if err != nil || !p.isLiveOwner(view.Fleet) {
			return 0, allowed, client.IgnoreNotFound(err)
		}
		if allowed, err = p.fleets.Allowance(ctx, view); err != nil {
			return 0, allowed, err
		}
		// The set's counts must be of the same instant as the Fleet's.
		for _, set := range view.Sets {
			if set.UID == p.set.UID {
				size.States = set.Counts.States
			}
		}
	}
	missing := size.Missing(allowed)
	if missing < size.Missing(scaling.NoAutoscaler()) {
		p.alarm.Set(p.now.Add(heldBackRecheck))
	}
	return missing, allowed, nil
}

func (p *pass) fleetKey() (key types.NamespacedName, owned bool) {
	if owner := fleetview.FleetOf(p.set); owner != nil {
		return types.NamespacedName{Namespace: p.set.Namespace, Name: owner.Name}, true
	}
	return key, false
}

func (p *pass) isLiveOwner(fleet *agonesv1.Fleet) bool {
	return metav1.IsControlledBy(p.set, fleet) && fleet.DeletionTimestamp == nil
}

// ownersLive confirms with the API server that neither the set nor its Fleet is gone or being deleted.
// The cache may show their servers going before it shows why.
func (p *pass) ownersLive(ctx context.Context) (bool, error) {
	if live, err := p.refresh(ctx); !live {
		return false, err
	}
	return p.fleetLives(ctx, p.api)
}

func (p *pass) fleetLives(ctx context.Context, from client.Reader) (bool, error) {
	key, owned := p.fleetKey()
	if !owned {
		return true, nil
	}
	var fleet agonesv1.Fleet
	if err := from.Get(ctx, key, &fleet, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read Fleet %s: %w", key.Name, err)
	}
	return p.isLiveOwner(&fleet), nil
}

// create launches n servers, or just one while launches are being refused.
func (p *pass) create(ctx context.Context, n int32) {
	if p.notes.refusal.Err != nil {
		n = 1
	}
	started := time.Now()
	err := inParallel(int(n), func(int) error {
		latest := p.cached(ctx)
		if live, _ := p.fleetLives(ctx, p.client); !live || latest == nil || latest.Spec.Replicas < p.set.Spec.Replicas {
			return errOvertaken
		}
		gs, err := p.launcher.Launch(ctx, newServer(p.set))
		if err == nil {
			p.events.Normal(p.set, "SuccessfulCreate", "Created GameServer "+gs.Name)
		}
		return err
	})
	p.meter.Created(p.set, time.Since(started), err)
	// The wait after an error also lets the watch deliver a server whose reply was lost.
	p.notes.refusal.Record(err, &p.alarm)
}

func newServer(set *agonesv1.GameServerSet) *agonesv1.GameServer {
	template := &set.Spec.Template
	gs := &agonesv1.GameServer{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			GenerateName:    set.Name + "-",
			Labels:          maps.Clone(template.Labels),
			Annotations:     maps.Clone(template.Annotations),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, agonesv1.GroupVersion.WithKind("GameServerSet"))},
		},
		Spec: *template.Spec.DeepCopy(),
	}
	gs.Spec.Scheduling = set.Spec.Scheduling
	metav1.SetMetaDataLabel(&gs.ObjectMeta, agonesv1.LabelGameServerSet, set.Name)
	metav1.SetMetaDataLabel(&gs.ObjectMeta, agonesv1.LabelFleet, set.Labels[agonesv1.LabelFleet])
	return gs
}
