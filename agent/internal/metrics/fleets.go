package metrics

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/metrics"
)

type fleetKey struct{ namespace, name string }

func fleetOf(gs *agonesv1.GameServer) fleetKey {
	return fleetKey{gs.Namespace, cmp.Or(gs.Labels[agonesv1.LabelFleet], none)}
}

// Fleets holds every figure that names a fleet or a namespace. A fleet's are kept
// while it exists or has servers, and those of no fleet while their namespace has either.
type Fleets struct {
	now                    func() time.Time
	states                 []agonesv1.GameServerState
	stayBounds, callBounds []float64
	attempts               *metrics.Histogram

	// The store and the allocator call in with their own locks held.
	mu sync.Mutex
	// tallies is by namespace, then fleet. Every namespace has one for none.
	tallies map[string]map[string]*tally
	// nowhere counts the requests for other namespaces, whose names are only a caller's text.
	nowhere *tally
	entered map[types.UID]time.Time // when each server entered its state, if that is known
	onNode  map[string]int
}

// tally is one fleet's figures.
type tally struct {
	fleetKey

	declared      bool // the Fleet exists
	servers       int
	states        []stateTally // as Fleets.states; nil until there is a Fleet or a server
	reallocations int
	requests      *metrics.Histograms[outcome]
	creations     *metrics.Histograms[string]
}

type stateTally struct {
	state          agonesv1.GameServerState
	count, entries int
	stays          *metrics.Histogram // nil until a server has left the state
}

func newFleets(now func() time.Time) *Fleets {
	f := &Fleets{
		now: now, states: agonesv1.States(), callBounds: callBounds(), attempts: metrics.NewHistogram([]float64{1, 2, 3, 4, 5}),
		tallies: map[string]map[string]*tally{}, entered: map[types.UID]time.Time{}, onNode: map[string]int{},
	}
	for bound := 1.0; bound <= 16384; bound *= 2 {
		f.stayBounds = append(f.stayBounds, bound)
	}
	f.nowhere = f.newTally(fleetKey{name: none})
	return f
}

// observe takes in a change, as the store's subscriber. Unless it is live, an
// addition is a server that was there before the agent started.
func (f *Fleets) observe(old, latest *agonesv1.GameServer, live bool) {
	moved := old == nil || latest == nil || old.Status.State != latest.Status.State
	if !moved && old.Status.NodeName == latest.Status.NodeName && fleetOf(old) == fleetOf(latest) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if latest == nil {
		delete(f.entered, old.UID)
	} else {
		f.count(latest, 1) // first, so that a fleet's only server does not empty it on the way
		if moved && (live || old != nil) {
			f.move(old, latest)
		}
	}
	if old != nil {
		f.count(old, -1)
	}
}

// declare says whether a Fleet exists.
func (f *Fleets) declare(key fleetKey, exists bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open(key).declared = exists
	f.closeIfUnused(key)
}

// Created counts a batch of a set's creations.
func (f *Fleets) Created(set *agonesv1.GameServerSet, took time.Duration, err error) {
	failure := none
	if err != nil {
		failure = "error"
	}
	f.find(fleetKey{set.Namespace, set.Labels[agonesv1.LabelFleet]}).creations.Of(failure).Observe(took.Seconds())
}

// find returns the nearest tally that exists, so that late news brings back no series.
func (f *Fleets) find(key fleetKey) *tally {
	f.mu.Lock()
	defer f.mu.Unlock()
	fleets := f.tallies[key.namespace]
	return cmp.Or(fleets[key.name], fleets[none], f.nowhere)
}

func (f *Fleets) snapshot() []tally {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := []tally{*f.nowhere}
	for _, fleets := range f.tallies {
		for _, t := range fleets {
			copied := *t
			copied.states = slices.Clone(t.states)
			all = append(all, copied)
		}
	}
	return all
}

func (f *Fleets) serversByNode() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.onNode)
}

// The methods below need the lock.

func (f *Fleets) count(gs *agonesv1.GameServer, by int) {
	t := f.open(fleetOf(gs))
	t.servers += by
	f.stateOf(t, gs).count += by
	f.closeIfUnused(t.fleetKey)
	if node := gs.Status.NodeName; node != "" {
		if f.onNode[node] += by; f.onNode[node] == 0 {
			delete(f.onNode, node)
		}
	}
}

func (f *Fleets) move(old, latest *agonesv1.GameServer) {
	t, now := f.open(fleetOf(latest)), f.now()
	f.stateOf(t, latest).entries++
	if since, known := f.entered[latest.UID]; known {
		left := f.stateOf(t, old)
		if left.stays == nil {
			left.stays = metrics.NewHistogram(f.stayBounds)
		}
		left.stays.Observe(now.Sub(since).Seconds())
	}
	f.entered[latest.UID] = now
}

// stateOf returns a throwaway for a state that this agent does not know.
func (f *Fleets) stateOf(t *tally, gs *agonesv1.GameServer) *stateTally {
	if i := slices.Index(f.states, gs.Status.State); i >= 0 {
		return &t.states[i]
	}
	return &stateTally{}
}

func (f *Fleets) open(key fleetKey) *tally {
	fleets := f.tallies[key.namespace]
	if fleets == nil {
		fleets = map[string]*tally{none: f.newTally(fleetKey{key.namespace, none})}
		f.tallies[key.namespace] = fleets
	}
	if fleets[key.name] == nil {
		fleets[key.name] = f.newTally(key)
	}
	t := fleets[key.name]
	if t.states == nil {
		for _, state := range f.states {
			t.states = append(t.states, stateTally{state: state})
		}
	}
	return t
}

func (f *Fleets) closeIfUnused(key fleetKey) {
	fleets := f.tallies[key.namespace]
	if key.name != none && fleets[key.name].unused() {
		delete(fleets, key.name)
	}
	if len(fleets) == 1 && fleets[none].unused() {
		delete(f.tallies, key.namespace)
	}
}

func (f *Fleets) newTally(key fleetKey) *tally {
	return &tally{
		fleetKey:  key,
		requests:  &metrics.Histograms[outcome]{Bounds: f.callBounds},
		creations: &metrics.Histograms[string]{Bounds: f.callBounds},
	}
}

func (t *tally) unused() bool { return !t.declared && t.servers == 0 }
