package allocator

import (
	"sync"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// A lane is the unit of fairness: one fleet, or a namespace's requests that name none.
type lane struct{ namespace, fleet string }

func laneOf(r *alloc.Request) lane {
	for _, selector := range r.Spec.Selectors {
		if fleet, ok := selector.MatchLabels[agonesv1.LabelFleet]; ok {
			return lane{r.Namespace, fleet}
		}
	}
	return lane{namespace: r.Namespace}
}

// A gate bounds the requests under way. A lane may hold only as many places as
// are still free, so a busy lane stops at half, and a quiet one finds room.
type gate struct {
	mu   sync.Mutex
	free int
	held map[lane]int
}

func newGate(places int) *gate { return &gate{free: places, held: map[lane]int{}} }

func (g *gate) enter(l lane) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held[l] >= g.free {
		return false
	}
	g.held[l]++
	g.free--
	return true
}

func (g *gate) leave(l lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free++
	if g.held[l]--; g.held[l] == 0 {
		delete(g.held, l)
	}
}

// turns is a semaphore that serves the waiting lanes in rotation, so that one
// fleet's backlog delays another's write by one turn, not by its length.
type turns struct {
	mu       sync.Mutex
	free     int
	waiting  map[lane][]chan struct{}
	rotation []lane // the keys of waiting, next first
}

func newTurns(n int) *turns { return &turns{free: n, waiting: map[lane][]chan struct{}{}} }

// take needs no context: every holder gives its turn back within callTimeout.
func (t *turns) take(l lane) {
	t.mu.Lock()
	if t.free > 0 {
		t.free--
		t.mu.Unlock()
		return
	}
	if len(t.waiting[l]) == 0 {
		t.rotation = append(t.rotation, l)
	}
	granted := make(chan struct{})
	t.waiting[l] = append(t.waiting[l], granted)
	t.mu.Unlock()
	<-granted
}

func (t *turns) give() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rotation) == 0 {
		t.free++
		return
	}
	l := t.rotation[0]
	t.rotation = t.rotation[1:]
	close(t.waiting[l][0])
	if t.waiting[l] = t.waiting[l][1:]; len(t.waiting[l]) > 0 {
		t.rotation = append(t.rotation, l)
	} else {
		delete(t.waiting, l)
	}
}
