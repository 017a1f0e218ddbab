package allocator

import (
	"context"
	"errors"
	"slices"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// A job is a call's search for one server. It has no server while it waits,
// then sits in one's queue, then in its write, and may go back and forth.
type job struct {
	*call
	ctx      context.Context
	deadline time.Time
	done     chan struct{} // closed once finished, with result or err set

	// Guarded by Allocator.mu.
	server    *server                          // the one claimed, if any
	selector  *allocationv1.GameServerSelector // the one that matched it
	inLine    bool                             // it counts as demand
	mayWait   bool
	setbacks  int  // how many claims and writes have come to nothing
	alone     bool // its write is not to be shared
	abandoned bool // the call has returned, and left the job to release its key
	finished  bool
	result    *agonesv1.GameServer
	err       error
}

// maxSetbacks bounds the claims and writes that one job may lose.
const maxSetbacks = 16

// place allocates a server to the call.
func (a *Allocator) place(ctx context.Context, c *call) (*agonesv1.GameServer, error) {
	patience := time.Until(c.waitUntil)
	j := &job{call: c, ctx: ctx, done: make(chan struct{}), mayWait: patience > 0}
	j.deadline, _ = ctx.Deadline()
	if j.mayWait {
		defer time.AfterFunc(patience, func() { a.endWait(j) }).Stop()
	}
	a.mu.Lock()
	a.assign(j)
	a.mu.Unlock()

	select {
	case <-j.done:
		return j.result, j.err
	case <-ctx.Done():
		return a.giveUp(j)
	}
}

// giveUp ends a job whose context has, as far as that is still possible.
func (a *Allocator) giveUp(j *job) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch s, cause := j.server, j.ctx.Err(); {
	case j.finished:
	case s == nil && errors.Is(cause, context.DeadlineExceeded):
		a.finish(j, alloc.ReasonNoCapacity.Err())
	case s == nil:
		a.finish(j, cause)
	case slices.Contains(s.queue, j):
		s.queue = slices.DeleteFunc(s.queue, func(other *job) bool { return other == j })
		a.finish(j, cause)
		a.refresh(s)
	default:
		j.unsettled = j
		return nil, unknownOutcome(cause)
	}
	return j.result, j.err
}

// expired returns why no write may start for the job, if none may. A context's
// timer can run late, so the clock is asked too.
func (j *job) expired(now time.Time) error {
	if err := j.ctx.Err(); err != nil || now.Before(j.deadline) {
		return err
	}
	return context.DeadlineExceeded
}

// The methods below need the lock.

// assign finds a server for a job that has none, or has it wait, or fails it.
func (a *Allocator) assign(j *job) {
	j.server = nil
	switch {
	case !a.serving():
		a.finish(j, errNotLeader)
	case j.setbacks >= maxSetbacks:
		a.finish(j, alloc.ReasonContention.Err())
	case a.claim(j):
	case j.mayWait:
		a.joinLine(j)
	default:
		a.finish(j, alloc.ReasonNoCapacity.Err())
	}
}

// claim queues the job on the best server, and reports whether there is one.
func (a *Allocator) claim(j *job) bool {
	choice, ok := a.index.Pick(j.Namespace, &j.Spec, a.random)
	if !ok {
		return false
	}
	s := a.servers[choice.Server.UID]
	j.server, j.selector = s, choice.Selector
	s.queue = append(s.queue, j)
	s.project(j)
	a.reindex(s)
	if !s.hasWriter {
		s.hasWriter = true
		term := a.term
		a.writers.Go(func() { a.write(term, s, lane{choice.Server.Namespace, choice.Server.Labels[agonesv1.LabelFleet]}) })
	}
	return true
}

// finish ends a job that is in no server's queue or write. With no error, its result is set.
func (a *Allocator) finish(j *job, err error) {
	j.finished, j.server, j.err = true, nil, err
	a.leaveLine(j)
	close(j.done)
	if j.abandoned {
		a.release(j.call)
	}
}
