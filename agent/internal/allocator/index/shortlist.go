package index

import (
	"container/heap"
	"maps"
	"slices"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

// Labels say nothing of counters and lists, so a request for a server with room
// would pass over every full one, and Distributed priorities would compare
// them all. Matchmakers send few kinds of request, though, and so a large pool
// keeps a shortlist for each kind that it has been asked.
const (
	// defaultShortlistFrom is the size below which a pool is as quickly searched.
	defaultShortlistFrom = 32
	// maxShortlists bounds the work of one change to a server.
	maxShortlists = 8
	// defaultStaleAfter is how many searches of its pool a shortlist must sit out
	// before another may replace it. It keeps odd requests from causing constant rebuilds.
	defaultStaleAfter = 1000
)

// A shortlist is the servers of a pool that are within some bounds.
type shortlist struct {
	bounds     allocationv1.GameServerSelector // only its state, counters and lists
	priorities []agonesv1.Priority
	usedAt     int // by its pool's count of searches

	members map[*entry]*member
	// It keeps them ranked if it has priorities, and otherwise as a pool.
	ranked rankHeap
	pool   pool
}

// shortlist returns the pool's shortlist for a search, or nil if the pool itself must do.
func (x *Index) shortlist(p *pool, s *search) *shortlist {
	priorities := s.priorities
	if s.packed {
		priorities = nil // they only break ties between nodes
	}
	if len(priorities)+len(s.selector.Counters)+len(s.selector.Lists) == 0 {
		return nil
	}
	p.searches++
	for _, l := range p.shortlists {
		if l.serves(s.selector, priorities) {
			l.usedAt = p.searches
			return l
		}
	}
	if len(p.members) < x.shortlistFrom || len(p.shortlists) == maxShortlists && !p.dropShortlist(p.searches-x.staleAfter) {
		return nil
	}
	l := newShortlist(s.selector, priorities)
	l.usedAt = p.searches
	for _, m := range p.members {
		l.add(m.entry)
	}
	p.shortlists = append(p.shortlists, l)
	return l
}

// dropShortlist drops one that was last used before the cutoff, and reports whether there was one.
func (p *pool) dropShortlist(cutoff int) bool {
	i := slices.IndexFunc(p.shortlists, func(l *shortlist) bool { return l.usedAt < cutoff })
	if i < 0 {
		return false
	}
	for _, b := range p.shortlists[i].pool.buckets {
		delete(b.node.buckets, b.pool)
	}
	p.shortlists = slices.Delete(p.shortlists, i, i+1)
	return true
}

func newShortlist(s *allocationv1.GameServerSelector, priorities []agonesv1.Priority) *shortlist {
	l := &shortlist{
		bounds: allocationv1.GameServerSelector{
			GameServerState: s.GameServerState, Counters: maps.Clone(s.Counters), Lists: maps.Clone(s.Lists),
		},
		priorities: slices.Clone(priorities),
		members:    map[*entry]*member{},
	}
	for name, list := range l.bounds.Lists {
		l.bounds.Lists[name] = boundsOf(list)
	}
	l.ranked.priorities = l.priorities
	return l
}

// boundsOf leaves out the value, which tends to differ in every request.
func boundsOf(list allocationv1.ListSelector) allocationv1.ListSelector {
	list.ContainsValue = ""
	return list
}

func (l *shortlist) serves(s *allocationv1.GameServerSelector, priorities []agonesv1.Priority) bool {
	return slices.Equal(l.priorities, priorities) && maps.Equal(l.bounds.Counters, s.Counters) &&
		maps.EqualFunc(l.bounds.Lists, s.Lists, func(kept, asked allocationv1.ListSelector) bool { return kept == boundsOf(asked) })
}

// add takes in the server if it is within the bounds.
func (l *shortlist) add(e *entry) {
	switch {
	case !Matches(&l.bounds, e.server):
	case len(l.priorities) == 0:
		l.members[e] = l.pool.add(e)
	default:
		l.members[e] = &member{entry: e}
		heap.Push(&l.ranked, l.members[e])
	}
}

func (l *shortlist) remove(e *entry) {
	switch m := l.members[e]; {
	case m == nil:
	case len(l.priorities) == 0:
		l.pool.remove(m)
	default:
		heap.Remove(&l.ranked, m.position)
	}
	delete(l.members, e)
}

// eachShortlist calls f for the shortlists of every pool that the entry is in.
func (e *entry) eachShortlist(f func(*shortlist, *entry)) {
	for _, m := range e.members {
		for _, l := range m.bucket.pool.shortlists {
			f(l, e)
		}
	}
}

// rankHeap has on top the best server by its priorities, then by name.
type rankHeap struct {
	priorities []agonesv1.Priority
	members    []*member
}

func (h *rankHeap) Len() int { return len(h.members) }

func (h *rankHeap) Less(i, j int) bool {
	return compareServers(h.priorities, h.members[i].server, h.members[j].server) < 0
}

func (h *rankHeap) Swap(i, j int) {
	s := h.members
	s[i], s[j] = s[j], s[i]
	s[i].position, s[j].position = i, j
}

func (h *rankHeap) Push(x any) {
	m := x.(*member)
	m.position = len(h.members)
	h.members = append(h.members, m)
}

func (h *rankHeap) Pop() any {
	last := len(h.members) - 1
	m := h.members[last]
	h.members = slices.Delete(h.members, last, last+1)
	return m
}
