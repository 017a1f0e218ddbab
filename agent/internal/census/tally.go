package census

import (
	"math"
	"math/bits"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Tally sums a group of servers. The zero value is empty.
type Tally struct {
	States agonesv1.StateCounts

	counters, lists totalsByKey
}

// Add counts a server.
func (t *Tally) Add(gs *agonesv1.GameServer) { t.count(gs, 1) }

// Remove undoes the Add of the same version of a server.
func (t *Tally) Remove(gs *agonesv1.GameServer) { t.count(gs, -1) }

func (t *Tally) count(gs *agonesv1.GameServer, sign int32) {
	*t.slotOf(gs) += sign
	if gs.Terminating() {
		return
	}
	allocated := gs.Status.State == agonesv1.StateAllocated
	for key, counter := range gs.Status.Counters {
		t.counters.add(key, totalsOf(counter.Count, counter.Capacity, sign, allocated))
	}
	for key, list := range gs.Status.Lists {
		t.lists.add(key, totalsOf(int64(len(list.Values)), list.Capacity, sign, allocated))
	}
}

func (t *Tally) slotOf(gs *agonesv1.GameServer) *int32 {
	if gs.DeletionTimestamp != nil {
		return &t.States.Terminating
	}
	switch gs.Status.State {
	case agonesv1.StatePortAllocation:
		return &t.States.PortAllocation
	case agonesv1.StateStarting:
		return &t.States.Starting
	case agonesv1.StateScheduled:
		return &t.States.Scheduled
	case agonesv1.StateRequestReady:
		return &t.States.RequestReady
	case agonesv1.StateReady:
		return &t.States.Ready
	case agonesv1.StateReserved:
		return &t.States.Reserved
	case agonesv1.StateAllocated:
		return &t.States.Allocated
	case agonesv1.StateUnhealthy:
		return &t.States.Unhealthy
	case agonesv1.StateError:
		return &t.States.Error
	case agonesv1.StateShutdown:
		return &t.States.Shutdown
	default: // also a state that a client made up: the server still holds a place
		return &t.States.Creating
	}
}

// Merge adds every server of other.
func (t *Tally) Merge(other *Tally) {
	s, o := &t.States, other.States
	s.PortAllocation += o.PortAllocation
	s.Creating += o.Creating
	s.Starting += o.Starting
	s.Scheduled += o.Scheduled
	s.RequestReady += o.RequestReady
	s.Ready += o.Ready
	s.Reserved += o.Reserved
	s.Allocated += o.Allocated
	s.Unhealthy += o.Unhealthy
	s.Error += o.Error
	s.Shutdown += o.Shutdown
	s.Terminating += o.Terminating
	for key, totals := range other.counters {
		t.counters.add(key, totals)
	}
	for key, totals := range other.lists {
		t.lists.add(key, totals)
	}
}

// Counters sums each counter over the servers that are not stopping.
func (t *Tally) Counters() map[string]agonesv1.AggregatedStatus { return t.counters.status() }

// Lists sums each list's length and capacity over the servers that are not stopping.
func (t *Tally) Lists() map[string]agonesv1.AggregatedStatus { return t.lists.status() }

// Totals returns the tally as status. The template's keys show even when no server has them.
func (t *Tally) Totals(template *agonesv1.GameServerSpec) agonesv1.ServerTotals {
	return agonesv1.ServerTotals{
		Replicas:          t.States.Live() + t.States.Failed(),
		ReadyReplicas:     t.States.Ready,
		ReservedReplicas:  t.States.Reserved,
		AllocatedReplicas: t.States.Allocated,
		States:            t.States,
		Counters:          withKeys(t.Counters(), template.Counters),
		Lists:             withKeys(t.Lists(), template.Lists),
	}
}

func withKeys[V any](status map[string]agonesv1.AggregatedStatus, template map[string]V) map[string]agonesv1.AggregatedStatus {
	for key := range template {
		if _, ok := status[key]; !ok {
			status[key] = agonesv1.AggregatedStatus{}
		}
	}
	return status
}

type totalsByKey map[string]totals

type totals struct {
	servers                                            int32
	count, capacity, allocatedCount, allocatedCapacity sum
}

func totalsOf(count, capacity int64, sign int32, allocated bool) totals {
	t := totals{
		servers:  sign,
		count:    sumOf(max(count, 0) * int64(sign)),
		capacity: sumOf(max(capacity, 0) * int64(sign)),
	}
	if allocated {
		t.allocatedCount, t.allocatedCapacity = t.count, t.capacity
	}
	return t
}

func (m *totalsByKey) add(key string, change totals) {
	if *m == nil {
		*m = totalsByKey{}
	}
	t := (*m)[key]
	if t.servers += change.servers; t.servers == 0 {
		delete(*m, key)
		return
	}
	t.count.add(change.count)
	t.capacity.add(change.capacity)
	t.allocatedCount.add(change.allocatedCount)
	t.allocatedCapacity.add(change.allocatedCapacity)
	(*m)[key] = t
}

func (m *totalsByKey) status() map[string]agonesv1.AggregatedStatus {
	status := make(map[string]agonesv1.AggregatedStatus, len(*m))
	for key, t := range *m {
		status[key] = agonesv1.AggregatedStatus{
			Count:             t.count.saturated(),
			Capacity:          t.capacity.saturated(),
			AllocatedCount:    t.allocatedCount.saturated(),
			AllocatedCapacity: t.allocatedCapacity.saturated(),
		}
	}
	return status
}

// sum is a 128-bit integer. Games use the largest int64 for "no limit", and a
// sum that saturated on the way up could not be taken apart again.
type sum struct{ high, low uint64 }

func sumOf(n int64) sum { return sum{high: uint64(n >> 63), low: uint64(n)} }

func (s *sum) add(other sum) {
	var carry uint64
	s.low, carry = bits.Add64(s.low, other.low, 0)
	s.high += other.high + carry
}

func (s *sum) saturated() int64 {
	if s.high != 0 || s.low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(s.low)
}
