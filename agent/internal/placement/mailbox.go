package placement

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// maxPlacements bounds what a hub can make the agent remember.
const maxPlacements = 10_000

// The priorities of the reconciler's queue, from the lowest. A drain changes running
// Fleets, and so waits for no batch of removals or of new Fleets.
const (
	priorityRoutine = iota // counts, repairs and removals
	priorityNewFleet
	priorityRunningFleet
)

// mailbox is where the uplink and the reconciler meet: orders come in, statuses go out.
type mailbox struct {
	changed wait.Signal

	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
	enqueue func(key types.NamespacedName, priority int) // nil until the records are loaded
}

type entry struct {
	// Guarded by the mailbox's mutex.
	order  *uplinkv1.Placement       // the latest, until it is accepted or refused
	status *uplinkv1.PlacementStatus // nil until first reconciled
	loaded bool                      // it came from a record

	// state belongs to the reconciler, which works on a key in one goroutine at a time.
	state state
}

func newMailbox() *mailbox {
	return &mailbox{changed: wait.NewSignal(), entries: map[types.NamespacedName]*entry{}}
}

func (m *mailbox) open(records []*record, enqueue func(types.NamespacedName, int)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enqueue = enqueue
	for _, r := range records {
		m.entries[r.key()] = &entry{loaded: true, state: state{active: r}}
		enqueue(r.key(), priorityRoutine)
	}
	m.changed.Notify()
}

// Receive takes a placement from the hub. It never blocks. One that it drops,
// the hub sends again.
func (m *mailbox) Receive(order *uplinkv1.Placement) {
	key := types.NamespacedName{Namespace: order.GetNamespace(), Name: order.GetName()}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.enqueue == nil || m.entries[key] == nil && len(m.entries) >= maxPlacements {
		return
	}
	if m.entries[key] == nil {
		m.entries[key] = &entry{}
	}
	m.entries[key].order = order
	m.enqueue(key, priorityOf(order))
}

// priorityOf puts first what players may be waiting for.
func priorityOf(order *uplinkv1.Placement) int {
	switch {
	case order.GetAction() != uplinkv1.Placement_ACTION_PLACE:
		return priorityRoutine
	case order.GetReplaces() == "":
		return priorityNewFleet
	}
	return priorityRunningFleet
}

// Statuses returns every placement's status. Until synced, some that the agent
// holds are missing, and the hub would take them for gone.
func (m *mailbox) Statuses() (all []*uplinkv1.PlacementStatus, synced bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.entries {
		if e.status != nil {
			all = append(all, e.status)
		} else if e.loaded {
			return nil, false
		}
	}
	return all, m.enqueue != nil
}

// Changed yields after Statuses has changed. It is for one reader.
func (m *mailbox) Changed() <-chan struct{} { return m.changed }

func (m *mailbox) knows(key types.NamespacedName) bool {
	s, _ := m.take(key)
	return s != nil
}

// take returns a key's state, or nil if there is none, and its open order.
func (m *mailbox) take(key types.NamespacedName) (*state, *uplinkv1.Placement) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e != nil {
		return &e.state, e.order
	}
	return nil, nil
}

// closeOrder forgets an order that has been answered, unless a newer one has replaced it.
func (m *mailbox) closeOrder(key types.NamespacedName, order *uplinkv1.Placement) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e.order == order {
		e.order = nil
	}
}

// publish sets a key's status. Nil forgets the key, unless an order has come since.
func (m *mailbox) publish(key types.NamespacedName, status *uplinkv1.PlacementStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entries[key]
	if !proto.Equal(e.status, status) {
		m.changed.Notify()
	}
	e.status, e.loaded = status, false
	if status == nil && e.order == nil {
		delete(m.entries, key)
	}
}
