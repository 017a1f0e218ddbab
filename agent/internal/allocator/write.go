package allocator

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/internal/alloc"
)

const (
	// callTimeout bounds one call to the API server.
	callTimeout = 10 * time.Second
	// The pauses between tries of what must be done in the end.
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// write stores the claims on one server, one batch at a time, until there are none.
func (a *Allocator) write(term context.Context, s *server, l lane) {
	for {
		a.writes.take(l)
		b := a.plan(s)
		if b == nil {
			a.writes.give()
			return
		}
		// Under the earliest deadline, not even the client's own retries start late.
		ctx, cancel := context.WithTimeout(term, min(callTimeout, time.Until(b.deadline)))
		spans := b.traceWrite()
		_, err := a.store.Update(ctx, b.seen, b.want(a.idWindow))
		spans.end(err)
		cancel()
		a.writes.give()

		if err != nil && !refused(err) {
			err = a.settle(term, s, b, err)
		}
		if err == nil {
			a.announce(b)
		}
		if more := a.conclude(s, b, err); !more {
			return
		}
	}
}

// plan makes the next batch of the server's queue, and finds other servers for
// the claims that no longer fit. With nothing to write, the writer must stop.
func (a *Allocator) plan(s *server) *batch {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := newBatch(s.stored, time.Now())
	usable := a.serving() && s.stored != nil && a.index.OnUsableNode(s.stored) && !a.goingAway(s)
	if usable {
		b.base = a.readdressed(s.stored)
	}
	before := len(s.queue)
	var displaced []*job
	for len(s.queue) > 0 && b.hasRoomFor(s.queue[0]) {
		j := s.queue[0]
		s.queue = s.queue[1:]
		if err := j.expired(b.at); err != nil {
			a.finish(j, err)
		} else if !usable || !b.add(j) {
			displaced = append(displaced, j)
		}
	}
	dropped := before - len(s.queue) - len(b.steps)
	if len(b.steps) == 0 {
		b, s.hasWriter = nil, false
	}
	s.writing = b
	if dropped > 0 {
		a.reassign(s, displaced)
	}
	return b
}

// reassign finds other servers for jobs that have left s. It needs the lock.
func (a *Allocator) reassign(s *server, jobs []*job) {
	a.refresh(s)
	for _, j := range jobs {
		j.setbacks++
		a.assign(j)
	}
}

func (a *Allocator) announce(b *batch) {
	for _, step := range b.steps {
		a.events.Normal(step.after, "Allocated", "Allocated")
		for _, skipped := range step.skips {
			a.events.Warning(step.after, skipped.reason, skipped.message)
		}
	}
}

// conclude answers the batch's jobs, or queues them again, and reports whether the writer has more to do.
func (a *Allocator) conclude(s *server, b *batch, err error) (more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var again []*job
	for _, step := range b.steps {
		j := step.job
		switch {
		case err != nil:
		case a.pods[s.uid] == gameserver.PodStopping && j.Key().Anonymous():
			// The Pod began to stop during the write. With no id to keep to, another server will do.
			again = append(again, j)
			if j.opens() {
				a.reclaims.Add(reclaim{cause: neverAnswered, key: j.key, uid: s.uid})
			}
			continue
		default:
			a.succeed(step)
			continue
		}
		j.setbacks++
		if verdict := judge(err, len(b.steps) > 1, j.setbacks < maxSetbacks); verdict != nil {
			a.finish(j, verdict)
			continue
		}
		j.alone = j.alone || objected(err)
		again = append(again, j)
	}
	s.writing, s.stuck = nil, false
	s.requeue(again)
	a.refresh(s)
	s.hasWriter = len(s.queue) > 0
	return s.hasWriter
}

// succeed needs the lock.
func (a *Allocator) succeed(done step) {
	j := done.job
	if rec := a.records[j.key]; rec != nil && rec.server == j.server && j.opens() {
		rec.unanswered = true
	}
	if a.onStored != nil {
		a.onStored(Stored{Server: done.after, Reallocation: !j.opens(), Attempts: j.setbacks + 1})
	}
	j.result, j.held = done.after, j.opens() && j.ConfirmWithin > 0
	a.finish(j, nil)
}

// judge returns the error that a failed write means for one of its jobs, or nil if the job should try again.
func judge(err error, shared, mayRetry bool) error {
	switch {
	case alloc.ReasonOf(err) == alloc.ReasonOutcomeUnknown:
		return err
	case objected(err) && shared:
		return nil // alone, to learn whose change it was
	case objected(err):
		return fmt.Errorf("%w: the API server refused the changed GameServer: %w", alloc.ReasonInvalid.Err(), err)
	case apierrors.IsTooManyRequests(err):
		return alloc.ReasonOverloaded.Err()
	case mayRetry && !refused(err):
		return nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return alloc.ReasonContention.Err()
	default:
		return fmt.Errorf("%w: write the GameServer: %w", alloc.ReasonUnavailable.Err(), err)
	}
}

// objected reports whether the API server refused what was written, such as annotations that grew too large.
func objected(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err)
}
