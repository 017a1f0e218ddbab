// Package autoscaler sizes Fleets by their FleetAutoscalers.
//
// The unit of work is the Fleet, not the autoscaler: a change of any of its
// servers runs the policy at once, and two autoscalers that name one Fleet do
// not fight: the oldest that yields a size decides.
package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// runSpacing is the least time from one run for a Fleet to the next. The first
// allocation of a burst is answered at once, and the rest share writes.
const runSpacing = 100 * time.Millisecond

type reconciler struct {
	client client.Client
	fleets *fleetview.Reader
	events events.Recorder
	calls  calls
	memory control.Memory[fleetNotes]
}

// pass is one run of all the autoscalers of one Fleet.
type pass struct {
	*reconciler
	key  types.NamespacedName
	view *fleetview.View // nil if there is no such Fleet
	// size is what the Fleet had before this run. Its spec may hold a stale figure instead.
	size  int32
	notes *fleetNotes
	now   time.Time
	alarm control.Alarm
}

// Add adds the controller to the manager.
func Add(mgr control.Manager, fleets *fleetview.Reader, recorder events.Recorder) error {
	r := &reconciler{client: mgr.GetClient(), fleets: fleets, events: recorder}
	return builder.ControllerManagedBy(mgr).
		Named("fleetautoscaler").
		WithOptions(control.Options(mgr)).
		Watches(&autoscalingv1.FleetAutoscaler{}, handler.EnqueueRequestsFromMapFunc(fleetview.TargetRequests)).
		Watches(&agonesv1.Fleet{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&agonesv1.GameServerSet{}, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &agonesv1.Fleet{}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(fleets.Servers.Source(fleetview.FleetRequests)).
		WatchesRawSource(fleets.DemandSource(fleetview.TargetRequests)).
		WatchesRawSource(source.Func(r.calls.attach)).
		Complete(r)
}

// Reconcile runs the autoscalers of the Fleet that the request names.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	autoscalers, err := r.fleets.Autoscalers(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, key: request.NamespacedName, notes: r.memory.Of(request.NamespacedName, ""), now: time.Now()}
	p.notes.keepOnly(autoscalers)
	if len(autoscalers) == 0 {
		r.memory.Forget(p.key)
		r.fleets.Decisions.Forget(p.key)
		return reconcile.Result{}, nil
	}
	if p.now.Before(p.notes.nextRun) {
		p.alarm.Set(p.notes.nextRun)
		return p.alarm.Result(nil)
	}
	p.notes.nextRun = p.now.Add(runSpacing)

	p.view, err = r.fleets.View(ctx, p.key)
	if err != nil && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	if p.view != nil {
		if p.view.Fleet.DeletionTimestamp != nil {
			return reconcile.Result{}, nil
		}
		p.size = r.fleets.Decisions.Replicas(p.view, autoscalers)
	}
	return p.alarm.Result(p.run(ctx, autoscalers))
}

// run lets the oldest autoscaler that yields a size decide.
func (p *pass) run(ctx context.Context, autoscalers []autoscalingv1.FleetAutoscaler) error {
	var errs error
	var decider string
	for i := range autoscalers {
		a := &autoscalers[i]
		n := p.notes.of(a, p.view, p.size)
		p.alarm.Set(p.now.Add(a.Interval()))

		var result outcome
		switch {
		case p.view == nil:
			result = outcome{reason: reasonNoFleet, err: fmt.Errorf("there is no Fleet named %s", p.key.Name)}
		case decider != "":
			result = outcome{reason: reasonOverruled, err: fmt.Errorf("the older FleetAutoscaler %s sizes the Fleet", decider)}
		default:
			result = p.evaluate(ctx, a, n)
		}
		switch result.reason {
		case reasonAwaiting:
			return errs
		case reasonSized:
			decider = a.Name
			if err := p.scale(ctx, a, n, &result); err != nil {
				return errors.Join(errs, err)
			}
		default:
			// Before the status, whose change is what wakes the Fleet controller.
			if decider == "" && i == len(autoscalers)-1 {
				p.abstain()
			}
		}
		errs = errors.Join(errs, p.report(ctx, a, n, result))
	}
	return errs
}

// scale gives the Fleet the outcome's size, stabilized over the scale-down delay.
func (p *pass) scale(ctx context.Context, a *autoscalingv1.FleetAutoscaler, n *notes, result *outcome) error {
	falls := result.stabilize(&n.window, p.size, p.now, a.ScaleDownDelay())
	if !falls.IsZero() {
		// Matches that ended within a second of each other share a write.
		p.alarm.Set(falls.Truncate(time.Second).Add(time.Second))
	}
	from, to := p.replicas(), result.size.Replicas
	decision := fleetview.Decision{Fleet: p.view.Fleet.UID, By: a.UID, Size: p.size, Writing: to}
	if from != to {
		// The Fleet controller may see the write before it returns.
		p.fleets.Decisions.Record(p.key, decision)
		if err := p.writeReplicas(ctx, to); err != nil {
			if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
				p.abstain()
			}
			p.events.Warning(a, "AutoScalingFleetError", fmt.Sprintf("Cannot scale Fleet %s: %v", p.key.Name, err))
			return fmt.Errorf("scale the Fleet to %d: %w", to, err)
		}
		n.scaledAt = p.now
		p.events.Normal(a, "AutoScalingFleet", fmt.Sprintf("Scaling Fleet %s from %d to %d", p.key.Name, from, to))
	}
	decision.Size = to
	p.fleets.Decisions.Record(p.key, decision)
	if result.hook != nil {
		result.hook.applied()
	}
	return nil
}

// abstain leaves the Fleet's size to its spec.
func (p *pass) abstain() { p.fleets.Decisions.Record(p.key, fleetview.Decision{}) }

// replicas is the Fleet's spec.replicas, counting a write that the cache has yet to show.
func (p *pass) replicas() int32 {
	if last := p.notes.written; last.fleet == p.view.Fleet.UID && last.generation > p.view.Fleet.Generation {
		return last.replicas
	}
	return p.view.Fleet.Spec.Replicas
}

func (p *pass) writeReplicas(ctx context.Context, replicas int32) error {
	fleet := p.view.Fleet
	target, err := control.Handle(p.client, fleet)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"replicas":%d}}`, fleet.UID, replicas)
	if err := p.client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.notes.written = write{fleet: fleet.UID, generation: target.Generation, replicas: replicas}
	return nil
}

// fleetNotes is what the controller remembers of one Fleet's name.
type fleetNotes struct {
	nextRun     time.Time
	written     write
	autoscalers map[types.UID]*notes
}

// write is a change made to a Fleet's replicas.
type write struct {
	fleet      types.UID
	generation int64
	replicas   int32
}

// notes is what the controller remembers of one autoscaler.
type notes struct {
	status   control.Status[autoscalingv1.FleetAutoscalerStatus]
	scaledAt time.Time

	// The rest holds for one generation of the autoscaler and one Fleet.
	generation int64
	fleet      types.UID
	window     scaling.Window
	hooks      map[int]*hook // by index among the policy's entries
}

// of returns the notes on an autoscaler. An edit of its spec clears the window,
// because whoever made it expects it to take effect; a restart must not.
func (f *fleetNotes) of(a *autoscalingv1.FleetAutoscaler, view *fleetview.View, size int32) *notes {
	var fleet types.UID
	if view != nil {
		fleet = view.Fleet.UID
	}
	n := f.autoscalers[a.UID]
	if n == nil {
		n = &notes{generation: a.Generation, fleet: fleet}
		if view != nil && a.Status.AbleToScale && !a.Edited() {
			n.window.Stabilize(size, time.Time{}, 0)
		}
		if f.autoscalers == nil {
			f.autoscalers = map[types.UID]*notes{}
		}
		f.autoscalers[a.UID] = n
	}
	if n.generation != a.Generation || n.fleet != fleet {
		n.closeHooks()
		n.generation, n.fleet, n.window = a.Generation, fleet, scaling.Window{}
	}
	return n
}

// keepOnly drops the notes on autoscalers that are gone.
func (f *fleetNotes) keepOnly(autoscalers []autoscalingv1.FleetAutoscaler) {
	for uid, n := range f.autoscalers {
		if !slices.ContainsFunc(autoscalers, func(a autoscalingv1.FleetAutoscaler) bool { return a.UID == uid }) {
			n.closeHooks()
			delete(f.autoscalers, uid)
		}
	}
}

func (n *notes) closeHooks() {
	for _, h := range n.hooks {
		h.close()
	}
	n.hooks = nil
}
