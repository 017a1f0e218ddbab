package scaling

import (
	"fmt"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// Gauge names a counter or a list. A list's count is its length.
type Gauge struct {
	Type agonesv1.PriorityType
	Key  string
}

func (g Gauge) String() string { return fmt.Sprintf("%s %q", strings.ToLower(string(g.Type)), g.Key) }

func (g Gauge) read(counters map[string]agonesv1.CounterStatus, lists map[string]agonesv1.ListStatus) (agonesv1.CounterStatus, bool) {
	if g.Type == agonesv1.PriorityList {
		list, ok := lists[g.Key]
		return agonesv1.CounterStatus{Count: int64(len(list.Values)), Capacity: list.Capacity}, ok
	}
	counter, ok := counters[g.Key]
	return counter, ok
}

// Capacity is a Counter or List policy, and the Fleet it applies to.
type Capacity struct {
	Policy   *autoscalingv1.CapacityPolicy
	Type     agonesv1.PriorityType
	Template *agonesv1.GameServerSpec
	Servers  []*agonesv1.GameServer
	Order    RemovalOrder
}

// pool sums a gauge over the live servers. The sums are floats because games use
// the largest int64 for "no limit"; they are exact up to 2^53.
type pool struct {
	servers, allocatedServers       float64
	count, capacity, allocatedCount float64
}

func (p pool) free() float64 { return p.capacity - p.count }

func (p pool) without(fill agonesv1.CounterStatus) pool {
	p.servers--
	p.count -= float64(fill.Count)
	p.capacity -= float64(fill.Capacity)
	return p
}

// Size returns the size that leaves the policy's buffer free. Failed and
// stopping servers offer no room, and are left out.
func (c Capacity) Size() (Size, error) {
	fresh, ok := c.gauge().read(c.Template.Counters, c.Template.Lists)
	if !ok {
		return Size{}, fmt.Errorf("the Fleet's template has no %s", c.gauge())
	}
	have := c.pool()
	buffer := bufferFor(c.Policy.BufferSize, have.allocatedCount)
	least, most := c.least(), float64(c.Policy.MaxCapacity)
	switch {
	case c.Policy.BufferSize.Type == intstr.String && have.allocatedServers == 0 && float64(fresh.Capacity) >= least:
		return Size{Replicas: 1, Limit: AtMinimum}, nil
	case have.capacity < least && fresh.Capacity == 0:
		return Size{}, fmt.Errorf("cannot reach minCapacity: the template's %s has no capacity", c.gauge())
	case have.capacity < least:
		return Size{Replicas: replicas(have.servers + math.Ceil((least-have.capacity)/float64(fresh.Capacity))), Limit: AtMinimum}, nil
	case have.capacity > most && have.free() <= buffer:
		return c.shrinkToMaximum(have), nil
	case have.free() < buffer:
		return c.grow(have, buffer, fresh)
	case have.free() == buffer:
		return Size{Replicas: replicas(have.servers)}, nil
	case have.capacity == least:
		return Size{Replicas: replicas(have.servers), Limit: AtMinimum}, nil
	default:
		return c.shrinkToBuffer(have, buffer), nil
	}
}

// least is the minimum capacity, over which the maximum wins.
func (c Capacity) least() float64 { return float64(min(c.Policy.MinCapacity, c.Policy.MaxCapacity)) }

func (c Capacity) gauge() Gauge { return Gauge{Type: c.Type, Key: c.Policy.Key} }

func (c Capacity) fillOf(gs *agonesv1.GameServer) (agonesv1.CounterStatus, bool) {
	return c.gauge().read(gs.Status.Counters, gs.Status.Lists)
}

func (c Capacity) pool() pool {
	var p pool
	for _, gs := range c.Servers {
		if !gs.Live() {
			continue
		}
		fill, _ := c.fillOf(gs)
		p.servers++
		p.count += float64(fill.Count)
		p.capacity += float64(fill.Capacity)
		if gs.Status.State == agonesv1.StateAllocated {
			p.allocatedServers++
			p.allocatedCount += float64(fill.Count)
		}
	}
	return p
}

func (c Capacity) grow(have pool, buffer float64, fresh agonesv1.CounterStatus) (Size, error) {
	if fresh.Capacity <= fresh.Count {
		return Size{}, fmt.Errorf("cannot add room: the template's %s starts full", c.gauge())
	}
	needed := math.Ceil((buffer - have.free()) / float64(fresh.Capacity-fresh.Count))
	if fit := math.Floor((float64(c.Policy.MaxCapacity) - have.capacity) / float64(fresh.Capacity)); needed > fit {
		return Size{Replicas: replicas(have.servers + fit), Limit: AtMaximum}, nil
	}
	return Size{Replicas: replicas(have.servers + needed)}, nil
}

func (c Capacity) shrinkToMaximum(have pool) Size {
	for _, gs := range c.Order.Idle(c.Servers) {
		if have.capacity <= float64(c.Policy.MaxCapacity) {
			break
		}
		fill, _ := c.fillOf(gs)
		have = have.without(fill)
	}
	return Size{Replicas: replicas(max(have.servers, 1)), Limit: AtMaximum}
}

// shrinkToBuffer removes, on paper, the servers that the Fleet would remove, for
// as long as the buffer and the minimum hold.
func (c Capacity) shrinkToBuffer(have pool, buffer float64) Size {
	least := c.least()
	for _, gs := range c.Order.Idle(c.Servers) {
		fill, hasKey := c.fillOf(gs)
		after := have.without(fill)
		switch {
		case !hasKey:
		case after.free() < buffer:
			return Size{Replicas: replicas(have.servers)}
		case after.capacity < least:
			return Size{Replicas: replicas(have.servers), Limit: AtMinimum}
		case after.free() == buffer:
			return Size{Replicas: replicas(after.servers)}
		case after.capacity == least:
			return Size{Replicas: replicas(after.servers), Limit: AtMinimum}
		}
		have = after
	}
	return Size{Replicas: replicas(max(have.servers, 1))}
}
