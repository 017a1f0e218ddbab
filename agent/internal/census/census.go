// Package census keeps running counts of servers, so that a decision about a
// set costs the same whether it has ten servers or ten thousand.
package census

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Census counts servers by set and by node. The zero value is empty.
type Census struct {
	mu   sync.RWMutex
	sets map[types.UID]*setCounts // a set without servers has no entry
	load map[string]int32         // Ready and Allocated servers, by node
}

type setCounts struct {
	tally Tally
	nodes map[string]OnNode
}

// OnNode counts the servers that one set has on one node.
type OnNode struct {
	Servers   int32 // in any state
	Allocated int32
}

// SetOf returns the reference to the set that controls a server, or nil.
func SetOf(gs *agonesv1.GameServer) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(gs); owner != nil && owner.Kind == "GameServerSet" {
		return owner
	}
	return nil
}

// Observe takes in one change of a server. Old is nil for a new server, and
// latest for one that is gone.
func (c *Census) Observe(old, latest *agonesv1.GameServer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sets == nil {
		c.sets, c.load = map[types.UID]*setCounts{}, map[string]int32{}
	}
	if latest != nil {
		c.count(latest, 1)
	}
	if old != nil {
		c.count(old, -1)
	}
}

func (c *Census) count(gs *agonesv1.GameServer, sign int32) {
	node := gs.Status.NodeName
	allocated := gs.Live() && gs.Status.State == agonesv1.StateAllocated
	if allocated || (gs.Live() && gs.Status.State == agonesv1.StateReady) {
		if c.load[node] += sign; c.load[node] == 0 {
			delete(c.load, node)
		}
	}

	owner := SetOf(gs)
	if owner == nil {
		return
	}
	set := c.sets[owner.UID]
	if set == nil {
		set = &setCounts{nodes: map[string]OnNode{}}
		c.sets[owner.UID] = set
	}
	set.tally.count(gs, sign)
	if set.tally.States.Total() == 0 {
		delete(c.sets, owner.UID)
		return
	}
	here := set.nodes[node]
	here.Servers += sign
	if allocated {
		here.Allocated += sign
	}
	if set.nodes[node] = here; here.Servers == 0 {
		delete(set.nodes, node)
	}
}

// Tallies returns a tally for each of the sets, all taken at one instant.
func (c *Census) Tallies(sets ...types.UID) []Tally {
	c.mu.RLock()
	defer c.mu.RUnlock()
	tallies := make([]Tally, len(sets))
	for i, uid := range sets {
		if set := c.sets[uid]; set != nil {
			tallies[i].Merge(&set.tally)
		}
	}
	return tallies
}

// Nodes counts a set's servers by node. Those without one are under "".
func (c *Census) Nodes(set types.UID) map[string]OnNode {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if counts := c.sets[set]; counts != nil {
		return maps.Clone(counts.nodes)
	}
	return nil
}

// Load counts the Ready and Allocated servers on each node, whoever owns them.
func (c *Census) Load() map[string]int32 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.load)
}
