package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ledger"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// job is one call to Allocate. Other calls with the same id, here or in another
// replica, may run beside it; all follow the id's record.
type job struct {
	*alloc.Request
	router *Router
	search *search

	entry *ledger.Entry
	// last is this job's latest attempt, which the record may have left behind.
	last        outcome
	unconfirmed int
}

func (r *Router) newJob(request *alloc.Request, now time.Time) *job {
	return &job{Request: request, router: r, search: r.newSearch(request, now)}
}

func (j *job) run(ctx context.Context) (*allocationpb.AllocationResponse, error) {
	j.entry = j.router.ledger.Entry(j.Namespace, j.ID)
	defer j.finish(ctx)
	var hash string
	if j.ID != "" {
		hash = j.HubDigest()
	}
	for {
		record := j.entry.Record()
		ours := record.Used() && record.Attempt.Token == j.last.token
		var err error
		switch {
		case j.entry.Err() != nil:
			return nil, alloc.ReasonOutcomeUnknown.Errorf("%v", j.entry.Err())
		case record.Used() && record.Hash != hash:
			return nil, alloc.ReasonIDReused.Errorf("this request id was used for a different request")
		case record.Answered && !j.entry.MayTell(): // its tellers may have lost etcd, and be about to disown it
			_, err = j.swap(ctx, j.entry.Answer())
		case record.Answered && ours && j.last.server != nil:
			return j.last.server, nil
		case record.Answered:
			return j.repeat(ctx, record.Attempt)
		case ctx.Err() != nil:
			return nil, j.outOfTime(ctx)
		case ours && j.last.server != nil:
			_, err = j.swap(ctx, j.entry.Answer())
		case record.Used() && !ours:
			err = j.join(ctx, record)
		default:
			err = j.moveOn(ctx, hash)
		}
		if err != nil {
			return nil, err
		}
	}
}

// finish leaves an id's open attempt for a retry to find, if it may hold a
// server. Without an id no retry can, so the server is taken back at once.
func (j *job) finish(ctx context.Context) {
	j.search.close()
	record := j.entry.Record()
	if record.Used() && !record.Answered && record.Attempt.Token == j.last.token &&
		(j.ID == "" || (j.last.knownEmpty && !record.Attempt.Shared)) {
		_, _ = j.swap(ctx, ledger.Record{}) // freeing an id needs no room, so cannot fail
	}
}

func (j *job) swap(ctx context.Context, to ledger.Record) (bool, error) {
	knownEmpty := j.last.knownEmpty && j.last.token == j.entry.Record().Attempt.Token
	span := j.traceSwap(ctx, to)
	swapped, err := j.entry.Swap(ctx, to, knownEmpty)
	span.End(err)
	if err != nil {
		return false, alloc.ReasonOverloaded.Errorf("%v", err)
	}
	return swapped, nil
}

// join sends again an attempt that another call began and did not answer. The
// agent gives it the server that it may already hold.
func (j *job) join(ctx context.Context, record ledger.Record) error {
	if !j.router.opts.Links.Up(record.Attempt.Cluster) {
		j.last = outcome{token: record.Attempt.Token}
		return nil
	}
	terms := j.termsFor(ctx, true)
	record.Attempt.Shared = true
	if end := terms.deadline.Add(j.ConfirmWithin); end.After(record.Attempt.Deadline) {
		record.Attempt.Deadline = end
	}
	if swapped, err := j.swap(ctx, record); !swapped {
		return err
	}
	j.last = j.ask(ctx, record.Attempt, terms)
	return j.conclude(ctx, record.Attempt)
}

// moveOn makes a new attempt at the best cluster that is left.
func (j *job) moveOn(ctx context.Context, hash string) error {
	c, refused := j.search.choose()
	if c == nil {
		var err error
		if c, err = j.nowhere(ctx, refused); c == nil {
			return err
		}
	}
	terms := j.termsFor(ctx, c.others)
	attempt := j.attemptAt(c, terms.deadline.Add(j.ConfirmWithin))
	if swapped, err := j.swap(ctx, ledger.Record{Hash: hash, Attempt: attempt}); !swapped {
		j.search.finish(ctx, c, endingServed, 0)
		return err
	}
	first := j.last.token == ""
	j.last = j.ask(ctx, attempt, terms)
	j.search.finish(ctx, c, j.last.ending, j.last.took)
	if first {
		j.router.opts.Observer.AskedFirst(attempt.Cluster, j.last.server != nil)
	}
	return j.conclude(ctx, attempt)
}

// attemptAt keeps the open attempt if that was made at the same place: a new one
// would take a second server from a cluster that is only slow.
func (j *job) attemptAt(c *choice, deadline time.Time) ledger.Attempt {
	attempt := ledger.Attempt{Token: rand.Text(), Cluster: c.cluster, Namespace: j.Namespace, Fleet: c.fleet, Deadline: deadline}
	if open := j.entry.Record().Attempt; !j.last.knownEmpty && open.Cluster == attempt.Cluster && open.Fleet == attempt.Fleet {
		attempt.Token, attempt.Shared = open.Token, true
		if open.Deadline.After(deadline) {
			attempt.Deadline = open.Deadline
		}
	}
	return attempt
}

// nowhere deals with a request that has no cluster to ask. It returns a choice that
// it waited for, or the request's failure, or neither if the record has news.
func (j *job) nowhere(ctx context.Context, refused *refusal) (*choice, error) {
	if resumed, err := j.rideOutHandover(ctx, refused); resumed {
		return nil, err
	}
	if believedNew := !j.entry.Record().Used(); believedNew && !j.entry.Unused(ctx) {
		return nil, nil
	}
	if record := j.entry.Record(); record.Used() {
		// Unless waiting could bring a server from elsewhere, a retry does better
		// to find this attempt's server than to have it taken back.
		elsewhere := refused.canWait && (j.ID == "" || refused.worthWaiting)
		if !elsewhere && !j.last.knownEmpty {
			return nil, alloc.ReasonOutcomeUnknown.Errorf("cluster %s did not answer, and no other has a server for %s", record.Attempt.Cluster, j.Target())
		}
		if swapped, err := j.swap(ctx, ledger.Record{}); !swapped {
			return nil, err
		}
	}
	if !refused.canWait {
		return nil, j.failure(refused)
	}
	granted, err := j.search.wait(ctx)
	if granted != nil || err != nil {
		return granted, err
	}
	// The wait is over. One last look gives the refusal, and finds an answer
	// that another call with this id has had meanwhile.
	j.entry = j.router.ledger.Entry(j.Namespace, j.ID)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && j.entry.Unused(ctx) {
		return nil, j.failure(refused)
	}
	return nil, nil
}

// rideOutHandover holds a request that has nowhere to ask while a cluster that it
// could use is between streams. It reports whether that cluster came back, and
// the request should go on.
func (j *job) rideOutHandover(ctx context.Context, refused *refusal) (resumed bool, err error) {
	record := j.entry.Record()
	if open := record.Used() && !j.last.knownEmpty; !open {
		// One that can wait does so in the queue, where it keeps its turn.
		return !refused.canWait && j.search.awaitAnyCluster(ctx, refused), nil
	}
	if !j.search.awaitCluster(ctx, refused, record.Attempt.Cluster) {
		return false, nil
	}
	return true, j.join(ctx, record) // the old leader may have stored it, and the new one knows
}

func (j *job) failure(refused *refusal) error {
	if j.unconfirmed > 0 && alloc.ReasonOf(refused.err) != alloc.ReasonRouteNotFound {
		return j.neverConfirmed()
	}
	return refused.err
}

func (j *job) outOfTime(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return alloc.ReasonCancelled.Err()
	}
	if record := j.entry.Record(); record.Used() && !j.last.knownEmpty {
		return alloc.ReasonOutcomeUnknown.Errorf("the deadline came before cluster %s had answered", record.Attempt.Cluster)
	}
	return alloc.ReasonOverloaded.Errorf("the deadline came before every cluster had been asked")
}
