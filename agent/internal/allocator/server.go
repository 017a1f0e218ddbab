package allocator

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

// server is what the allocator knows of one GameServer. Allocator.mu guards all but its identity.
type server struct {
	name types.NamespacedName
	uid  types.UID

	stored *agonesv1.GameServer // nil once it is gone
	ledger ledger.Ledger        // of stored
	// match changes whenever a match ends, so that records need not be visited then.
	match int
	// changed, if anyone waits, is closed when stored changes.
	changed chan struct{}

	// foundAt is when this leader began, if the server was then awaiting confirmation.
	foundAt time.Time

	// expectsPod makes a missing Pod a loss. Until then, it may just be newer than the cache.
	expectsPod bool

	hasWriter bool
	writing   *batch // the write under way or unsettled
	queue     []*job // the claims that follow it, in order
	stuck     bool   // a write's outcome cannot be learnt

	// view is stored as the claims will leave it; held is likewise ledger.Held.
	view *agonesv1.GameServer
	held bool
}

// observe follows the store.
func (a *Allocator) observe(old, latest *agonesv1.GameServer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old != nil && (latest == nil || latest.UID != old.UID) {
		a.update(a.servers[old.UID], nil)
		delete(a.servers, old.UID)
	}
	if latest == nil {
		return
	}
	s := a.servers[latest.UID]
	if s == nil {
		s = &server{name: types.NamespacedName{Namespace: latest.Namespace, Name: latest.Name}, uid: latest.UID}
		s.expectsPod = a.term == nil || a.pods[s.uid] != noPod
		a.servers[s.uid] = s
	}
	a.update(s, latest)
}

// The methods below need the lock.

func (a *Allocator) update(s *server, latest *agonesv1.GameServer) {
	a.updateRecords(s, latest)
	s.stored = latest
	if s.writing != nil && s.landed(s.writing) {
		// The server now shows as Allocated, so its request must stop showing as demand.
		for _, step := range s.writing.steps {
			a.leaveLine(step.job)
		}
	}
	a.watchClaim(s)
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	a.refresh(s)
}

// refresh works out the server's view anew, and offers it to those who wait.
func (a *Allocator) refresh(s *server) {
	s.view, s.held = s.stored, s.ledger.Held && inMatch(s.stored)
	if s.stored == nil {
		a.index.Remove(s.uid)
		return
	}
	if s.writing != nil && !s.landed(s.writing) {
		for _, step := range s.writing.steps {
			s.project(step.job)
		}
	}
	for _, j := range s.queue {
		s.project(j)
	}
	a.reindex(s)
	if state := s.view.Status.State; state == agonesv1.StateReady || state == agonesv1.StateAllocated {
		a.serveLine(s.name.Namespace, s)
	}
}

func (a *Allocator) reindex(s *server) { a.index.Put(s.view, a.rank(s)) }

// project adds a claim to the view, if it still fits.
func (s *server) project(j *job) {
	if s.held || !index.Matches(j.selector, s.view) {
		return
	}
	s.held = j.opens() && j.ConfirmWithin > 0
	s.view, _ = j.change.apply(s.view, time.Time{})
}

// landed reports whether the store shows the batch's write.
func (s *server) landed(b *batch) bool { return s.ledger.Write == b.token }

// nextChange returns a channel that is closed when the stored server changes.
func (s *server) nextChange() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// requeue puts jobs back at the head of the queue.
func (s *server) requeue(jobs []*job) { s.queue = slices.Concat(jobs, s.queue) }

// opens reports whether the job takes its server from Ready.
func (j *job) opens() bool { return j.selector.GameServerState == agonesv1.StateReady }

func inMatch(gs *agonesv1.GameServer) bool {
	return gs != nil && gs.Status.State == agonesv1.StateAllocated && gs.DeletionTimestamp == nil
}
