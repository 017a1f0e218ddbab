// Package placement carries out the hub's placements: each becomes a Fleet and
// a FleetAutoscaler, and stays in force whether or not the hub is there.
package placement

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/admission"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
)

// recountDelay lets a burst of changes to a Fleet's servers share one count.
const recountDelay = 200 * time.Millisecond

// Options configure the controller.
type Options struct {
	// Namespace is the agent's own, where it records its placements.
	Namespace string
	// AllowedNamespaces are those that the hub may place into. Empty means all.
	AllowedNamespaces []string
	// Limits are what this cluster adds to validation.
	Limits admission.Limits
	// UnschedulableAfter is how long a server may find no room before the hub is told.
	UnschedulableAfter time.Duration

	Fleets *fleetview.Reader
	Events events.Recorder
	Log    *slog.Logger
}

// Controller is the agent's end of placement. It runs on the leader.
type Controller struct {
	*mailbox

	opts    Options
	client  client.Client // reads from the cache
	live    client.Reader // reads from the API server
	records records
}

// Setup adds the controller to a manager.
func Setup(mgr control.Manager, opts Options) (*Controller, error) {
	c := &Controller{
		mailbox: newMailbox(),
		opts:    opts,
		client:  mgr.GetClient(),
		live:    mgr.GetAPIReader(),
		records: records{writer: mgr.GetClient(), reader: mgr.GetAPIReader(), namespace: opts.Namespace},
	}
	edited := builder.WithPredicates(predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	err := builder.ControllerManagedBy(mgr).
		Named("placement").
		WithOptions(control.Options(mgr)).
		Watches(&agonesv1.Fleet{}, &handler.EnqueueRequestForObject{}, edited).
		Watches(&agonesv1.GameServerSet{}, handler.EnqueueRequestsFromMapFunc(fleetOfSet), edited).
		Watches(&autoscalingv1.FleetAutoscaler{}, handler.EnqueueRequestsFromMapFunc(fleetsOfAutoscaler), edited).
		WatchesRawSource(source.Func(c.start)).
		Complete(c)
	if err != nil {
		return nil, fmt.Errorf("set up the placement controller: %w", err)
	}
	return c, nil
}

// start loads the recorded placements, before the first reconcile.
func (c *Controller) start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	ranked, ok := queue.(priorityqueue.PriorityQueue[reconcile.Request])
	if !ok {
		return fmt.Errorf("the placement controller needs a priority queue, not a %T", queue)
	}
	records, err := c.records.list(ctx, c.opts.Log)
	if err != nil {
		return err
	}
	c.open(records, func(key types.NamespacedName, priority int) {
		ranked.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
	})
	c.opts.Fleets.Census.Subscribe(func(key types.NamespacedName) {
		if c.knows(key) {
			queue.AddAfter(reconcile.Request{NamespacedName: key}, recountDelay)
		}
	})
	return nil
}

func fleetOfSet(_ context.Context, set client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: census.FleetKey(set)}}
}

// fleetsOfAutoscaler names the Fleet that it targets, and the one whose autoscaler's name it has.
func fleetsOfAutoscaler(_ context.Context, obj client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}, {NamespacedName: fleetview.Target(obj)}}
}
