// Package view holds what the clusters have reported: the hub's picture of
// every fleet everywhere.
//
// It is read in three ways. Snapshot gives immutable values to those who can
// afford a copy, and Follow gives only what has changed. Slots gives the router
// live figures with no copying at all.
package view

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Key names a fleet. An empty Name is the namespace's servers that have no Fleet.
type Key struct{ Namespace, Name string }

// Compare orders keys by namespace, then name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Cluster is one cluster at one moment. Nothing in it may be modified.
type Cluster struct {
	Name string
	// Up says that it is reporting. A silent cluster keeps its last counts.
	Up bool
	// Relayed says that another replica holds, or last held, its stream.
	Relayed bool
	// Session changes with each new stream, and is 0 before the first.
	Session uint64
	// Version changes with every change but that of LastHeard.
	Version uint64
	// SilentSince is never before this hub started, which cannot know of earlier.
	SilentSince time.Time
	LastHeard   time.Time
	Hello       *uplinkv1.Hello
	Fleets      map[Key]*hubv1.FleetCounts
	Placements  map[Key]*uplinkv1.PlacementStatus
}

// View is safe for concurrent use.
type View struct {
	mu          sync.RWMutex
	members     map[string]*Member
	fleets      map[string]map[string]*fleet // by namespace, then name
	clock       uint64                       // the source of sessions and versions
	subscribers map[chan struct{}]struct{}
	followers   map[*Follower]struct{}

	layout, events atomic.Uint64
	seed           maphash.Seed
}

// New returns a view of no clusters.
func New() *View {
	return &View{
		members:     map[string]*Member{},
		fleets:      map[string]map[string]*fleet{},
		subscribers: map[chan struct{}]struct{}{},
		followers:   map[*Follower]struct{}{},
		seed:        maphash.MakeSeed(),
	}
}

// Add lists a cluster as silent, unless it is listed already.
func (v *View) Add(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.add(name)
}

// Remove forgets a cluster and ends its session.
func (v *View) Remove(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	member, ok := v.members[name]
	if !ok {
		return
	}
	v.endSession(member, ErrRemoved)
	for key := range member.slots {
		v.dropSlot(member, key)
	}
	delete(v.members, name)
	v.events.Add(1)
	v.changed(member)
}

// Snapshot returns every cluster, by name. It lets reports in between one cluster
// and the next, so each is of one moment, and none is from before the call.
func (v *View) Snapshot() []*Cluster {
	members := v.allMembers()
	clusters := make([]*Cluster, len(members))
	for i, member := range members {
		clusters[i] = v.snapshotOf(member)
	}
	slices.SortFunc(clusters, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters
}

func (v *View) allMembers() []*Member {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.AppendSeq(make([]*Member, 0, len(v.members)), maps.Values(v.members))
}

func (v *View) snapshotOf(member *Member) *Cluster {
	v.mu.Lock()
	defer v.mu.Unlock()
	return member.snapshot()
}

// Slots returns a fleet's slot in each cluster that has it. The slice is shared.
func (v *View) Slots(key Key) []*Slot {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if f := v.fleets[key.Namespace][key.Name]; f != nil {
		return f.slots
	}
	return nil
}

// Layout changes whenever a cluster gains or loses a fleet. What Slots returns
// afterwards holds until it changes again.
func (v *View) Layout() uint64 { return v.layout.Load() }

// Events changes with the news that is more than counts: a cluster has connected,
// fallen silent or been removed, or has taken or refused a placement.
func (v *View) Events() uint64 { return v.events.Load() }

// FleetNames returns, in order, the fleets that a namespace has in any cluster.
func (v *View) FleetNames(namespace string) []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Sorted(maps.Keys(v.fleets[namespace]))
}

// Subscribe returns a channel that holds a value whenever the view has changed
// since the last one was received.
func (v *View) Subscribe() (changed <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.subscribers[signal] = struct{}{}
	return signal, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.subscribers, signal)
	}
}

func (v *View) add(name string) *Member {
	member, ok := v.members[name]
	if !ok {
		member = newMember(name)
		v.members[name] = member
		v.tellOfWhole(member)
		v.changed(member)
	}
	return member
}

func (v *View) changed(member *Member) {
	v.clock++
	member.version, member.frozen = v.clock, nil
	for f := range v.followers {
		f.about(member)
	}
	for signal := range v.subscribers {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
