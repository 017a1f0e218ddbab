package scaling

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// RemovalOrder says which servers go first.
type RemovalOrder struct {
	Scheduling agonesv1.SchedulingStrategy
	Priorities []agonesv1.Priority
	// Load counts the Ready and Allocated servers on each node, of any owner.
	Load map[string]int32
	// Updating puts every starting server before any Ready one, whatever its
	// node. An update's floor counts on that.
	Updating bool
}

// Idle returns the starting and Ready servers, first to go first.
func (o RemovalOrder) Idle(servers []*agonesv1.GameServer) []*agonesv1.GameServer {
	return o.sorted(servers, func(gs *agonesv1.GameServer) bool { return gs.Live() && !gs.Status.State.InUse() })
}

// Overflowing returns the servers that need the overflow marks, so that as many
// carry them as the set has Allocated beyond its replicas.
func (o RemovalOrder) Overflowing(servers []*agonesv1.GameServer, replicas int32, marks *agonesv1.AllocationOverflow) []*agonesv1.GameServer {
	allocated := o.sorted(servers, func(gs *agonesv1.GameServer) bool {
		return gs.Live() && gs.Status.State == agonesv1.StateAllocated
	})
	unmarked := slices.DeleteFunc(allocated, func(gs *agonesv1.GameServer) bool {
		return includes(gs.Labels, marks.Labels) && includes(gs.Annotations, marks.Annotations)
	})
	return unmarked[:max(0, len(unmarked)-int(replicas))]
}

func includes(have, want labels.Set) bool { return labels.ValidatedSetSelector(want).Matches(have) }

type candidate struct {
	*agonesv1.GameServer
	// load is the node's load. Under Distributed, it is what remains of that
	// once the candidates ahead of this one have gone.
	load int32
}

func (o RemovalOrder) sorted(servers []*agonesv1.GameServer, eligible func(*agonesv1.GameServer) bool) []*agonesv1.GameServer {
	candidates := make([]candidate, 0, len(servers))
	for _, gs := range servers {
		if eligible(gs) {
			candidates = append(candidates, candidate{gs, o.Load[gs.Status.NodeName]})
		}
	}
	if o.Scheduling == agonesv1.Distributed {
		o.sortDistributed(candidates)
	} else {
		slices.SortFunc(candidates, o.comparePacked)
	}
	sorted := make([]*agonesv1.GameServer, len(candidates))
	for i, c := range candidates {
		sorted[i] = c.GameServer
	}
	return sorted
}

// comparePacked empties the emptiest node, so that the cluster can shrink.
func (o RemovalOrder) comparePacked(a, b candidate) int {
	starting := trueFirst(a.Status.State.Starting(), b.Status.State.Starting())
	if o.Updating && starting != 0 {
		return starting
	}
	if order := cmp.Or(
		trueFirst(a.Status.NodeName == "", b.Status.NodeName == ""),
		cmp.Compare(a.load, b.load),
		cmp.Compare(a.Status.NodeName, b.Status.NodeName),
		starting,
	); order != 0 {
		return order
	}
	return cmp.Or(o.comparePriorities(a, b), cmp.Compare(a.Name, b.Name))
}

// sortDistributed takes each server from whichever node is then the fullest, so
// that what remains is still spread out.
func (o RemovalOrder) sortDistributed(candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(o.compareWorth(a, b), compareAge(a, b))
	})
	taken := map[string]int32{}
	for i, c := range candidates {
		if !c.Status.State.Starting() {
			candidates[i].load -= taken[c.Status.NodeName]
			taken[c.Status.NodeName]++
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(o.compareWorth(a, b), cmp.Compare(b.load, a.load), compareAge(a, b))
	})
}

func (o RemovalOrder) compareWorth(a, b candidate) int {
	return cmp.Or(
		trueFirst(a.Status.State.Starting(), b.Status.State.Starting()),
		trueFirst(a.Status.NodeName == "", b.Status.NodeName == ""),
		o.comparePriorities(a, b),
	)
}

func compareAge(a, b candidate) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func (o RemovalOrder) comparePriorities(a, b candidate) int {
	for _, priority := range o.Priorities {
		gauge := Gauge{Type: priority.Type, Key: priority.Key}
		fillA, hasA := gauge.read(a.Status.Counters, a.Status.Lists)
		fillB, hasB := gauge.read(b.Status.Counters, b.Status.Lists)
		order := cmp.Compare(fillA.Capacity-fillA.Count, fillB.Capacity-fillB.Count)
		if priority.Order == agonesv1.Descending {
			order = -order
		}
		if order = cmp.Or(trueFirst(hasA, hasB), order); order != 0 {
			return order
		}
	}
	return 0
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
