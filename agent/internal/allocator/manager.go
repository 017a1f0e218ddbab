package allocator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
)

// Add returns an allocator that follows the manager's nodes, Pods, sets and Fleets, and serves while it leads.
func Add(ctx context.Context, mgr manager.Manager, o Options) (*Allocator, error) {
	a := New(o)
	nodes, nodesErr := follow(ctx, mgr, &corev1.Node{},
		func(node *corev1.Node) { a.SetNode(node.Name, node) },
		func(node *corev1.Node) { a.SetNode(node.Name, nil) })
	pods, podsErr := follow(ctx, mgr, &corev1.Pod{},
		func(pod *corev1.Pod) { a.setOwnersPod(pod, gameserver.StageOf(pod)) },
		func(pod *corev1.Pod) { a.setOwnersPod(pod, noPod) })
	sets, setsErr := followOwners(ctx, mgr, a, &agonesv1.GameServerSet{})
	fleets, fleetsErr := followOwners(ctx, mgr, a, &agonesv1.Fleet{})
	if err := errors.Join(nodesErr, podsErr, setsErr, fleetsErr); err != nil {
		return nil, err
	}
	if err := mgr.Add(leftoverTaker{a}); err != nil {
		return nil, err
	}
	return a, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if !toolscache.WaitForCacheSync(ctx.Done(), nodes.HasSynced, pods.HasSynced, sets.HasSynced, fleets.HasSynced) {
			return nil
		}
		return a.Start(ctx)
	}))
}

// leftoverTaker runs TakeBackLeftovers whether or not this replica leads.
type leftoverTaker struct{ a *Allocator }

func (leftoverTaker) NeedLeaderElection() bool { return false }

func (l leftoverTaker) Start(ctx context.Context) error {
	l.a.TakeBackLeftovers(ctx)
	return nil
}

func (a *Allocator) setOwnersPod(pod *corev1.Pod, stage gameserver.PodStage) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		a.SetPod(owner.UID, stage)
	}
}

func followOwners[T client.Object](ctx context.Context, mgr manager.Manager, a *Allocator, kind T) (toolscache.ResourceEventHandlerRegistration, error) {
	changed := func(object T) {
		var fleet types.UID
		if owner := fleetview.FleetOf(object); owner != nil {
			fleet = owner.UID
		}
		orphans := slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
		a.SetOwner(object.GetUID(), fleet, object.GetDeletionTimestamp() == nil || orphans)
	}
	return follow(ctx, mgr, kind, changed, func(object T) { a.SetOwner(object.GetUID(), "", false) })
}

// follow reports each object of a kind as it changes. One that was replaced
// while the watch was down counts as removed, then added.
func follow[T client.Object](ctx context.Context, mgr manager.Manager, kind T, changed, removed func(T)) (toolscache.ResourceEventHandlerRegistration, error) {
	informer, err := mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("watch %T: %w", kind, err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { changed(obj.(T)) },
		UpdateFunc: func(old, latest any) {
			if old.(T).GetUID() != latest.(T).GetUID() {
				removed(old.(T))
			}
			changed(latest.(T))
		},
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			if last, ok := obj.(T); ok {
				removed(last)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("watch %T: %w", kind, err)
	}
	return registration, nil
}
