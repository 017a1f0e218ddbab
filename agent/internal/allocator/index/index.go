// Package index chooses servers for allocations. It does no I/O and takes no
// locks: its owner serialises the calls.
//
// A server sits in one pool for each of its labels, and in one for its
// namespace. A selector searches the smallest pool that its labels name, and a
// pool keeps its nodes in Packed order, so the usual choice is the first
// server looked at.
package index

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Index holds the Ready and Allocated servers of a cluster.
type Index struct {
	entries map[types.UID]*entry
	nodes   map[string]*node
	pools   map[poolKey]*pool

	shortlistFrom, staleAfter int
}

// Rank says how willingly a server is handed out.
type Rank int

// The ranks, best first.
const (
	// RankPreferred servers are chosen first.
	RankPreferred Rank = iota
	// RankLast servers are chosen only when a selector matches no other.
	RankLast
	// RankWithheld servers are never chosen, but count toward their node's load.
	RankWithheld
)

type entry struct {
	server  *agonesv1.GameServer
	rank    Rank
	node    *node
	members []*member // empty while it cannot be chosen
}

// New returns an empty index, in which no node is usable.
func New() *Index {
	return &Index{
		entries:       map[types.UID]*entry{},
		nodes:         map[string]*node{},
		pools:         map[poolKey]*pool{},
		shortlistFrom: defaultShortlistFrom,
		staleAfter:    defaultStaleAfter,
	}
}

// Put adds or replaces a server, which must not be modified afterwards. One
// that is neither Ready nor Allocated, or is being deleted, is removed.
func (x *Index) Put(gs *agonesv1.GameServer, rank Rank) {
	if e := x.entries[gs.UID]; e != nil && e.rank == rank && samePools(e.server, gs) {
		e.eachShortlist((*shortlist).remove)
		e.server = gs
		e.eachShortlist((*shortlist).add)
		return
	}
	if state := gs.Status.State; gs.DeletionTimestamp != nil || state != agonesv1.StateReady && state != agonesv1.StateAllocated {
		x.Remove(gs.UID)
		return
	}
	if e := x.entries[gs.UID]; e != nil && e.node.name == nodeName(gs) {
		x.withdraw(e)
		e.node.recount(e.server.Status.State, gs.Status.State)
		e.server, e.rank = gs, rank
		x.enlist(e)
		return
	}
	x.Remove(gs.UID)
	e := &entry{server: gs, rank: rank, node: x.node(nodeName(gs))}
	x.entries[gs.UID] = e
	e.node.entries[e] = struct{}{}
	e.node.recount("", gs.Status.State)
	x.enlist(e)
}

// Remove forgets a server.
func (x *Index) Remove(uid types.UID) {
	e := x.entries[uid]
	if e == nil {
		return
	}
	x.withdraw(e)
	e.node.recount(e.server.Status.State, "")
	delete(e.node.entries, e)
	delete(x.entries, uid)
	x.forgetIfUnused(e.node)
}

// SetNode says whether the servers on a node may be handed out, and reports whether that is news.
func (x *Index) SetNode(name string, usable bool) (changed bool) {
	n := x.node(name)
	defer x.forgetIfUnused(n)
	if n.usable == usable {
		return false
	}
	n.usable = usable
	for e := range n.entries {
		x.withdraw(e)
		x.enlist(e)
	}
	return true
}

// OnUsableNode reports whether the server's node lets it be handed out.
func (x *Index) OnUsableNode(gs *agonesv1.GameServer) bool {
	name := nodeName(gs)
	n := x.nodes[name]
	return name == noNode || n != nil && n.usable
}

// enlist puts the entry in its pools, if it can be chosen.
func (x *Index) enlist(e *entry) {
	if e.rank == RankWithheld || !e.node.usable {
		return
	}
	key := poolKey{namespace: e.server.Namespace, state: e.server.Status.State, rank: e.rank}
	e.members = append(make([]*member, 0, len(e.server.Labels)+1), x.pool(key).add(e))
	for key.label, key.value = range e.server.Labels {
		e.members = append(e.members, x.pool(key).add(e))
	}
	e.eachShortlist((*shortlist).add)
}

func (x *Index) withdraw(e *entry) {
	e.eachShortlist((*shortlist).remove)
	for _, m := range e.members {
		p := m.bucket.pool
		if p.remove(m); len(p.members) == 0 {
			delete(x.pools, p.key)
		}
	}
	e.members = nil
}

func (x *Index) pool(key poolKey) *pool {
	p := x.pools[key]
	if p == nil {
		p = &pool{key: key}
		x.pools[key] = p
	}
	return p
}

func (x *Index) node(name string) *node {
	n := x.nodes[name]
	if n == nil {
		n = &node{name: name, usable: name == noNode, entries: map[*entry]struct{}{}, buckets: map[*pool]*bucket{}}
		x.nodes[name] = n
	}
	return n
}

func (x *Index) forgetIfUnused(n *node) {
	if !n.usable && len(n.entries) == 0 {
		delete(x.nodes, n.name)
	}
}

// noNode stands for the node of servers that run outside the cluster. It is
// always usable and never has a load, so Packed ranks it last.
const noNode = ""

func nodeName(gs *agonesv1.GameServer) string {
	if _, outside := gs.DevAddress(); outside {
		return noNode
	}
	return gs.Status.NodeName
}

func samePools(old, latest *agonesv1.GameServer) bool {
	return latest.DeletionTimestamp == nil && old.Status.State == latest.Status.State &&
		nodeName(old) == nodeName(latest) && maps.Equal(old.Labels, latest.Labels)
}
