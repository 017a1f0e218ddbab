package placement

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/types"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// maxPlacements bounds what a hub can make the agent remember.
const maxPlacements = 10_000

// The priorities of the reconciler's queue, from the lowest. A drain changes running
// Fleets, and so waits for no batch of removals or of new Fleets.
const (
	routine = iota // counts, repairs and removals
	newFleet
	runningFleet
)

// ledger is where the uplink and the reconciler meet: offers come in, statuses go out.
type ledger struct {
	changed chan struct{} // holds a token while a change is unread

	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
	enqueue func(key types.NamespacedName, priority int) // nil until the records are loaded
}

type entry struct {
	// Guarded by the ledger's mutex.
	offer  *uplinkv1.Placement       // the latest, until it is accepted or refused
	status *uplinkv1.PlacementStatus // nil until first reconciled
	loaded bool                      // it came from a record

	// state belongs to the reconciler, which works on a key in one goroutine at a time.
	state state
}

func newLedger() *ledger {
	return &ledger{changed: make(chan struct{}, 1), entries: map[types.NamespacedName]*entry{}}
}

func (l *ledger) open(held []*record, enqueue func(types.NamespacedName, int)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue = enqueue
	for _, r := range held {
		l.entries[r.key()] = &entry{loaded: true, state: state{held: r}}
		enqueue(r.key(), routine)
	}
	l.signal()
}

// Receive takes a placement from the hub. It never blocks. One that it drops,
// the hub sends again.
func (l *ledger) Receive(offer *uplinkv1.Placement) {
	key := types.NamespacedName{Namespace: offer.GetNamespace(), Name: offer.GetName()}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.enqueue == nil || l.entries[key] == nil && len(l.entries) >= maxPlacements {
		return
	}
	if l.entries[key] == nil {
		l.entries[key] = &entry{}
	}
	l.entries[key].offer = offer
	l.enqueue(key, priorityOf(offer))
}

// priorityOf puts first what players may be waiting for.
func priorityOf(offer *uplinkv1.Placement) int {
	switch {
	case offer.GetAction() != uplinkv1.Placement_ACTION_PLACE:
		return routine
	case offer.GetReplaces() == "":
		return newFleet
	}
	return runningFleet
}

// Statuses returns every placement's status. Until synced, some that the agent
// holds are missing, and the hub would take them for gone.
func (l *ledger) Statuses() (all []*uplinkv1.PlacementStatus, synced bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if e.status != nil {
			all = append(all, e.status)
		} else if e.loaded {
			return nil, false
		}
	}
	return all, l.enqueue != nil
}

// Changed yields after Statuses has changed. It is for one reader.
func (l *ledger) Changed() <-chan struct{} { return l.changed }

func (l *ledger) knows(key types.NamespacedName) bool {
	s, _ := l.take(key)
	return s != nil
}

// take returns a key's state, or nil if there is none, and its open offer.
func (l *ledger) take(key types.NamespacedName) (*state, *uplinkv1.Placement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[key]; e != nil {
		return &e.state, e.offer
	}
	return nil, nil
}

// settle closes an offer, unless a newer one has replaced it.
func (l *ledger) settle(key types.NamespacedName, offer *uplinkv1.Placement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[key]; e.offer == offer {
		e.offer = nil
	}
}

// publish sets a key's status. Nil forgets the key, unless an offer has come since.
func (l *ledger) publish(key types.NamespacedName, status *uplinkv1.PlacementStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	if !proto.Equal(e.status, status) {
		l.signal()
	}
	e.status, e.loaded = status, false
	if status == nil && e.offer == nil {
		delete(l.entries, key)
	}
}

func (l *ledger) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
