package view

import (
	"cmp"
	"maps"
	"slices"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Change is what has happened to one cluster.
type Change struct {
	Cluster     string
	Up, Removed bool
	// Whole says that Fleets is all that the cluster has, and not only what changed.
	Whole  bool
	Fleets []*hubv1.FleetCounts
}

// Follower reads the view at the cost of its changes, not of its size. One that
// is slow holds up nobody: it gets only the latest counts of each fleet.
type Follower struct {
	view *View
	// news is by cluster, and guarded by the View's mutex.
	news map[string]*news
}

// news is what a follower has yet to take of one cluster.
type news struct {
	whole bool
	slots map[*Slot]struct{} // unless whole
}

// Follow returns a follower whose first changes are every cluster, whole. It must be closed.
func (v *View) Follow() *Follower {
	f := &Follower{view: v, news: map[string]*news{}}
	v.mu.Lock()
	defer v.mu.Unlock()
	for name := range v.members {
		f.news[name] = &news{whole: true}
	}
	v.followers[f] = struct{}{}
	return f
}

// Close stops the view from collecting changes for f.
func (f *Follower) Close() {
	f.view.mu.Lock()
	defer f.view.mu.Unlock()
	delete(f.view.followers, f)
}

// Take returns what has changed since the last call, by cluster name.
func (f *Follower) Take() []Change {
	f.view.mu.Lock()
	taken := f.news
	f.news = make(map[string]*news, len(taken))
	f.view.mu.Unlock()
	changes := make([]Change, 0, len(taken))
	for name, n := range taken {
		changes = append(changes, f.view.describe(name, n))
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return changes
}

func (v *View) describe(cluster string, n *news) Change {
	v.mu.RLock()
	defer v.mu.RUnlock()
	member, ok := v.members[cluster]
	if !ok {
		return Change{Cluster: cluster, Removed: true}
	}
	change, slots := Change{Cluster: cluster, Up: member.Up(), Whole: n.whole}, maps.Keys(n.slots)
	if n.whole {
		slots = maps.Values(member.slots)
	}
	for slot := range slots {
		change.Fleets = append(change.Fleets, slot.Counts())
	}
	return change
}

func (f *Follower) about(member *Member) *news {
	n, ok := f.news[member.Name]
	if !ok {
		n = &news{}
		f.news[member.Name] = n
	}
	return n
}

func (v *View) tellOfSlot(slot *Slot) {
	for f := range v.followers {
		n := f.about(slot.Member)
		if n.whole {
			continue
		}
		if n.slots == nil {
			n.slots = map[*Slot]struct{}{}
		}
		n.slots[slot] = struct{}{}
	}
}

// tellOfWhole is how followers learn that a fleet is gone. So what they have yet
// to take never outgrows the view.
func (v *View) tellOfWhole(member *Member) {
	for f := range v.followers {
		*f.about(member) = news{whole: true}
	}
}
