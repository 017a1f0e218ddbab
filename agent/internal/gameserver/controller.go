// Package gameserver takes each server through its life: ports, Pod, address,
// health and deletion. What to do next is decided in decide.go, without I/O.
package gameserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/informer"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/ports"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

const (
	workers    = 32
	podsByNode = "gameserver.nodeName"
	// nodesToAvoid indexes the nodes that new Pods are kept off by name; see avoid.go.
	nodesToAvoid = "gameserver.avoid"
	// cacheRecheck is how long a server waits for the cache to show its Pod.
	cacheRecheck = 5 * time.Second
	// A Pod leaves the cache a moment before it reaches the witnesses. These bound the wait for that.
	witnessTimeout = time.Second
	witnessRecheck = 20 * time.Millisecond
	// finalizerRecheck is how often HoldFinalizer is asked again.
	finalizerRecheck = 200 * time.Millisecond
)

var errCacheBehind = errors.New("the cache has yet to see the Pod")

// Options are what the controller works with.
type Options struct {
	Store   *servers.Store
	Ports   *ports.Pool
	Events  events.Recorder
	Sidecar *Sidecar
	// HoldFinalizer reports whether a deleted server must stay a moment longer, though its Pod has gone.
	HoldFinalizer func(*agonesv1.GameServer) bool
	// DrainTaints add to the taints that count as a cordon.
	DrainTaints nodes.DrainTaints
}

type reconciler struct {
	Options
	client client.Client
	// live reads past the cache.
	live      client.Reader
	memory    control.Memory[notes]
	witnesses *witnesses
	// starting counts the servers in the state Starting.
	starting atomic.Int32
}

// Add registers the controller.
func Add(ctx context.Context, mgr control.Manager, opts Options) error {
	if err := opts.DrainTaints.Validate(); err != nil {
		return fmt.Errorf("read --drain-taints: %w", err)
	}
	r := &reconciler{Options: opts, client: mgr.GetClient(), live: mgr.GetAPIReader()}
	r.witnesses = &witnesses{server: opts.Store.Get, byServer: map[types.UID]*corev1.Pod{}}
	opts.Store.Subscribe(r.witnesses.observeServer)
	if _, err := informer.Follow(ctx, mgr.GetCache(), &corev1.Pod{}, r.witnesses.observePod); err != nil {
		return fmt.Errorf("follow the ends of Pods: %w", err)
	}
	err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, podsByNode, func(pod client.Object) []string {
		return []string{pod.(*corev1.Pod).Spec.NodeName}
	})
	if err != nil {
		return fmt.Errorf("index Pods by node: %w", err)
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, nodesToAvoid, func(node client.Object) []string {
		return []string{strconv.FormatBool(mustAvoid(node.(*corev1.Node), opts.DrainTaints))}
	})
	if err != nil {
		return fmt.Errorf("index the nodes to avoid: %w", err)
	}
	if err := (evictionMarker{client: r.client, store: opts.Store}).add(mgr); err != nil {
		return fmt.Errorf("keep the Pods' eviction settings: %w", err)
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("gameserver").
		WithOptions(control.Measured(mgr, controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 5*time.Second),
		})).
		WatchesRawSource(opts.Store.Source(r.observe)).
		Watches(&corev1.Pod{}, &handler.EnqueueRequestForObject{}). // a Pod has its server's name
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{},
			handler.TypedEnqueueRequestsFromMapFunc(r.serversOn),
			predicate.TypedFuncs[*corev1.Node]{UpdateFunc: r.mattersToServers})).
		Complete(r)
}

func (r *reconciler) observe(old, latest *agonesv1.GameServer) []ctrl.Request {
	if old != nil && old.Status.State == agonesv1.StateStarting {
		r.starting.Add(-1)
	}
	if latest != nil && latest.Status.State == agonesv1.StateStarting {
		r.starting.Add(+1)
	}
	return []ctrl.Request{{NamespacedName: servers.Key(cmp.Or(latest, old))}}
}

func (r *reconciler) mattersToServers(e ctrlevent.TypedUpdateEvent[*corev1.Node]) bool {
	old, latest := e.ObjectOld, e.ObjectNew
	before, _ := r.DrainTaints.Drain(old)
	after, _ := r.DrainTaints.Drain(latest)
	return nodes.Lost(old) != nodes.Lost(latest) || !reflect.DeepEqual(before, after) ||
		!slices.Equal(old.Status.Addresses, latest.Status.Addresses)
}

func (r *reconciler) serversOn(ctx context.Context, node *corev1.Node) []ctrl.Request {
	var pods corev1.PodList
	if err := r.client.List(ctx, &pods, client.MatchingFields{podsByNode: node.Name}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "list the Pods of a node", "node", node.Name)
	}
	requests := make([]ctrl.Request, len(pods.Items))
	for i := range pods.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&pods.Items[i])
	}
	return requests
}

// Reconcile takes one server one step further.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	gs, ok := r.Store.Get(request.NamespacedName)
	if !ok {
		r.memory.Forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	s, err := r.read(ctx, gs)
	if errors.Is(err, errCacheBehind) {
		// The Pod's arrival brings the next reconcile, unless it comes and goes while the watch is down.
		return ctrl.Result{RequeueAfter: cacheRecheck}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if gs.DeletionTimestamp != nil && s.pod == nil && r.HoldFinalizer(gs) {
		return ctrl.Result{RequeueAfter: finalizerRecheck}, nil
	}
	if r.awaitsWitness(s) {
		return ctrl.Result{RequeueAfter: witnessRecheck}, nil
	}
	recheckAt, err := r.carryOut(ctx, s, decide(s))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{}, nil // the change that won brings the next reconcile
	}
	return control.RequeueAt(recheckAt, err)
}

// notes are what the controller remembers of a server, to save calls. Losing them can cost no match.
type notes struct {
	podCreated bool
	// cacheDueAt is when the cache should show a new Pod at the latest; zero once it has.
	cacheDueAt time.Time
	// discardedPod was deleted to move the server's ports, so its end is no failure.
	discardedPod types.UID
	// stoppedPod was in the cache, and has been deleted because its server was.
	stoppedPod types.UID
	// boundAt is when the Pod was first seen on a node.
	boundAt time.Time
	// outdatedAt is when the node's addresses began to differ from the server's; zero while they agree.
	outdatedAt time.Time
	// missedAt is when the API server said that the Pod is gone, if a witness was then awaited.
	missedAt time.Time
	// portMoves counts the times that the server was given other ports.
	portMoves int
}

// notesOn returns a server's notes. Only the reconcile of that server may use them.
func (r *reconciler) notesOn(gs *agonesv1.GameServer) *notes {
	return r.memory.Of(servers.Key(gs), gs.UID)
}

// Launcher creates servers for the agent's own controllers.
type Launcher struct {
	Store *servers.Store
	Ports *ports.Pool
	// Version is the agent's.
	Version string
}

// Launch creates a server in one write: with its defaults, which admission does
// not apply for the agent, with its ports, and past the states that wait for them.
func (l *Launcher) Launch(ctx context.Context, server *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	gs := server.DeepCopy()
	gs.Default()
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, agonesv1.AnnotationSDKVersion, l.Version)
	// A server whose ports cannot be drawn is created without, and then fails with the reason.
	if draw, err := l.Ports.Assign(gs.Spec.Ports); err == nil {
		defer draw.Release()
		gs.Spec.Ports, gs.Status.State = draw.Ports, agonesv1.StateStarting
	}
	return l.Store.Create(ctx, gs)
}
