package fleet

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
)

// move is one server's move into Allocated.
type move struct {
	set, server types.UID
	at          time.Time // zero if a client wrote the state itself
}

// lastMove reads the stamp that the move left on a server of a set. A stamp later than the
// last allocation was added to a match that the agent found running, and so is no move of its own.
func lastMove(gs *agonesv1.GameServer) move {
	at, _ := time.Parse(time.RFC3339Nano, gs.Annotations[agonesv1.AnnotationAllocatedAt])
	if last, _ := time.Parse(time.RFC3339Nano, gs.Annotations[agonesv1.AnnotationLastAllocated]); at.After(last) {
		at = time.Time{}
	}
	return move{set: census.SetOf(gs).UID, server: gs.UID, at: at.UTC().Truncate(time.Microsecond)}
}

// moveLog holds each Fleet's moves until its next reconcile.
type moveLog struct {
	mu    sync.Mutex
	moves map[types.NamespacedName][]move
}

func (l *moveLog) observe(fleet types.NamespacedName, old, latest *agonesv1.GameServer) {
	if old == nil || latest == nil || census.SetOf(latest) == nil ||
		old.Status.State == agonesv1.StateAllocated || latest.Status.State != agonesv1.StateAllocated {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.moves == nil {
		l.moves = map[types.NamespacedName][]move{}
	}
	l.moves[fleet] = append(l.moves[fleet], lastMove(latest))
}

func (l *moveLog) take(fleet types.NamespacedName) []move {
	l.mu.Lock()
	defer l.mu.Unlock()
	moves := l.moves[fleet]
	delete(l.moves, fleet)
	return moves
}

// allocationCount is status.allocations, and the time up to which it counts.
type allocationCount struct {
	total  int64
	latest time.Time
}

func (c *allocationCount) add(m move) {
	c.total++
	if m.at.After(c.latest) {
		c.latest = m.at
	}
}

func (c *allocationCount) latestTime() *metav1.MicroTime {
	if c.latest.IsZero() {
		return nil
	}
	return new(metav1.NewMicroTime(c.latest))
}

// recoverCount resumes from a stored status. The moves that a crash kept out of
// it are those stamped later than the last one it counts.
func recoverCount(stored *agonesv1.FleetStatus, servers []*agonesv1.GameServer) (count *allocationCount, recovered map[move]bool) {
	count, recovered = &allocationCount{total: stored.Allocations}, map[move]bool{}
	if stored.LastAllocationTime != nil {
		count.latest = stored.LastAllocationTime.Time
	}
	counted := count.latest
	for _, gs := range servers {
		if m := lastMove(gs); m.at.After(counted) {
			count.add(m)
			recovered[m] = true
		}
	}
	return count, recovered
}

func (r *reconciler) countAllocations(view *fleetview.View, n *notes) {
	var recovered map[move]bool
	if n.allocations == nil {
		n.allocations, recovered = recoverCount(&view.Fleet.Status, r.fleets.ServersOf(view))
	}
	for _, m := range r.moves.take(client.ObjectKeyFromObject(view.Fleet)) {
		if !recovered[m] && slices.ContainsFunc(view.Sets, func(set fleetview.Set) bool { return set.UID == m.set }) {
			n.allocations.add(m)
		}
	}
}
