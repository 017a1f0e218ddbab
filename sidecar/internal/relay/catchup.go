package relay

import (
	"time"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// joinTime is how long players are given to reach a server after its allocation.
const joinTime = 30 * time.Second

// readyCall says when the game last called Ready. The journal leaves it out, so
// after a crash of the sidecar a Ready loses to an unseen allocation, which ends no match.
type readyCall struct {
	sequence uint64
	at       time.Time
}

// closes reports whether the Ready came so long after an allocation that the game must have met its players.
func (c readyCall) closes(allocatedAt time.Time) bool { return c.at.Sub(allocatedAt) >= joinTime }

// catchUp handles a match that was allocated, played and ended while the agent was out of reach.
// Its closing Ready names no such allocation and would be refused, leaving the server Allocated for ever.
func (r *Relay) catchUp(greeting *sidecarv1.Update) {
	// The greeting's time in transit only makes the allocation seem later, which is the safe side.
	allocatedAt := time.Now().Add(-time.Duration(greeting.GetAllocationAgeMillis()) * time.Millisecond)
	if r.lastReady.closes(allocatedAt) {
		r.queue.replace(&sidecarv1.Call{
			Sequence: r.lastReady.sequence,
			Change:   &sidecarv1.Call_Ready{Ready: &sidecarv1.Ready{Allocation: greeting.GetAllocation()}},
		})
		r.noteJournal(r.journal.saveCalls(r.queue.durable()))
	}
}
