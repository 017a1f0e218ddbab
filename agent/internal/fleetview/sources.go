package fleetview

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
)

// FleetRequests names the Fleet that a change of a server concerns, if any. It
// goes by the label, which is enough to wake a controller and never to own a server.
func FleetRequests(old, latest *agonesv1.GameServer) []reconcile.Request {
	gs := cmp.Or(old, latest)
	name := gs.Labels[agonesv1.LabelFleet]
	if name == "" || census.SetOf(gs) == nil {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: gs.Namespace, Name: name}}}
}

// TargetRequests names the Fleet that a FleetAutoscaler sizes.
func TargetRequests(_ context.Context, autoscaler client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: Target(autoscaler)}}
}

// DemandSource feeds a controller with the requests that wake derives from each
// FleetAutoscaler whose Fleet may have gained or lost a waiting request.
func (r *Reader) DemandSource(wake func(context.Context, client.Object) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		// Demand changes under the allocator's lock, so the listing happens elsewhere.
		namespaces := workqueue.NewTyped[string]()
		context.AfterFunc(ctx, namespaces.ShutDown)
		r.demand.Subscribe(namespaces.Add)
		go func() {
			for {
				namespace, stopped := namespaces.Get()
				if stopped {
					return
				}
				var list autoscalingv1.FleetAutoscalerList
				// The cache fails only when ctx has ended.
				_ = r.cache.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
				for i := range list.Items {
					for _, request := range wake(ctx, &list.Items[i]) {
						queue.Add(request)
					}
				}
				namespaces.Done(namespace)
			}
		}()
		return nil
	})
}
