package uplink

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Tally keeps each fleet's counts as things change, so that a report costs the
// same whether a fleet has ten servers or ten thousand.
type Tally struct {
	changed     chan struct{} // holds a value when a fleet has become dirty
	handlers    []toolscache.ResourceEventHandlerRegistration
	drainTaints nodes.DrainTaints

	mu     sync.Mutex
	fleets map[types.NamespacedName]*fleetTally // without empty ones
	dirty  map[types.NamespacedName]bool        // nil without a stream
	edited time.Time
	// open holds the nodes whose servers can be handed out, and readyOn the Ready servers of every node.
	open    map[string]bool
	readyOn map[string]map[setKey]int32 // without zeros
}

func newTally() *Tally {
	return &Tally{
		changed: make(chan struct{}, 1),
		fleets:  map[types.NamespacedName]*fleetTally{},
		open:    map[string]bool{},
		readyOn: map[string]map[setKey]int32{},
	}
}

// FollowCluster returns a tally of the store's servers and the cache's Fleets and nodes.
func FollowCluster(ctx context.Context, store *servers.Store, informers cache.Informers, drainTaints nodes.DrainTaints) (*Tally, error) {
	t := newTally()
	t.drainTaints = drainTaints
	store.Subscribe(t.observeServer)
	return t, errors.Join(
		follow(ctx, t, informers, &agonesv1.Fleet{}, t.observeFleet),
		follow(ctx, t, informers, &agonesv1.GameServerSet{}, t.observeSet),
		follow(ctx, t, informers, &autoscalingv1.FleetAutoscaler{}, t.observeAutoscaler),
		follow(ctx, t, informers, &corev1.Node{}, t.observeNode),
	)
}

// follow passes observe each change as the store does: nil is absent.
func follow[T client.Object](ctx context.Context, t *Tally, informers cache.Informers, kind T, observe func(old, latest T)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	typed := func(obj any) T {
		if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		object, _ := obj.(T)
		return object
	}
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { observe(typed(nil), typed(obj)) },
		UpdateFunc: func(old, obj any) { observe(typed(old), typed(obj)) },
		DeleteFunc: func(obj any) { observe(typed(obj), typed(nil)) },
	})
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	t.handlers = append(t.handlers, handler)
	return nil
}

func (t *Tally) synced() bool {
	for _, handler := range t.handlers {
		if !handler.HasSynced() {
			return false
		}
	}
	return true
}

func (t *Tally) observeServer(old, latest *agonesv1.GameServer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest != nil {
		t.edit(latest.Namespace, latest.Labels[agonesv1.LabelFleet], func(f *fleetTally) { f.count(latest, 1) })
		t.countOnNode(latest, 1)
	}
	if old != nil {
		t.countOnNode(old, -1)
		t.edit(old.Namespace, old.Labels[agonesv1.LabelFleet], func(f *fleetTally) { f.count(old, -1) })
	}
}

func (t *Tally) observeFleet(old, latest *agonesv1.Fleet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest != nil {
		t.edit(latest.Namespace, latest.Name, func(f *fleetTally) { f.fleet = latest })
	} else if old != nil {
		t.edit(old.Namespace, old.Name, func(f *fleetTally) { f.fleet = nil })
	}
}

func (t *Tally) observeSet(old, latest *agonesv1.GameServerSet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old != nil {
		t.edit(old.Namespace, old.Labels[agonesv1.LabelFleet], func(f *fleetTally) { delete(f.templates, old.Name) })
	}
	if latest != nil {
		t.edit(latest.Namespace, latest.Labels[agonesv1.LabelFleet], func(f *fleetTally) { f.templates[latest.Name] = latest.Spec.Template.Labels })
	}
}

func (t *Tally) observeAutoscaler(old, latest *autoscalingv1.FleetAutoscaler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old != nil {
		t.edit(old.Namespace, old.Spec.FleetName, func(f *fleetTally) { delete(f.buffers, old.Name) })
	}
	if latest != nil && latest.Status.Buffer != nil {
		t.edit(latest.Namespace, latest.Spec.FleetName, func(f *fleetTally) { f.buffers[latest.Name] = latest.Status.Buffer })
	}
}

// edit needs the lock.
func (t *Tally) edit(namespace, fleet string, change func(*fleetTally)) {
	key := types.NamespacedName{Namespace: namespace, Name: fleet}
	f := t.fleets[key]
	if f == nil {
		f = newFleetTally()
		t.fleets[key] = f
	}
	change(f)
	t.edited = time.Now()
	if f.empty() {
		delete(t.fleets, key)
	}
	if t.dirty != nil {
		t.dirty[key] = true
		signal(t.changed)
	}
}

func (t *Tally) lastChange() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.edited
}

// track notes changes for one stream, until stop. At first, every fleet is one.
func (t *Tally) track() (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirty = make(map[types.NamespacedName]bool, len(t.fleets))
	for key := range t.fleets {
		t.dirty[key] = true
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.dirty = nil
	}
}

// takeChanged returns the fleets that may have changed since it was last
// called. Nil is one that is gone.
func (t *Tally) takeChanged() map[types.NamespacedName]*hubv1.FleetCounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := make(map[types.NamespacedName]*hubv1.FleetCounts, len(t.dirty))
	for key := range t.dirty {
		changed[key] = t.fleets[key].report(key)
	}
	clear(t.dirty)
	select {
	case <-t.changed:
	default:
	}
	return changed
}
