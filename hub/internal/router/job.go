package router

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/ledger"
	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// job is one call to Allocate. Other calls with the same id, here or in another
// replica, may run beside it; all follow the id's record.
type job struct {
	*alloc.Request
	router    *Router
	selectors []selector
	latencies map[string]ranking.Latency
	started   time.Time
	waitUntil time.Time

	entry *ledger.Entry
	// last is this job's latest attempt, which the record may have left behind.
	last        outcome
	unconfirmed int
	// The room uses these while the job is parked there.
	passes map[*view.Slot]pass
	waiter *waiter
}

func (r *Router) newJob(request *alloc.Request, now time.Time) *job {
	players := make([]map[string]time.Duration, len(request.Players))
	for i, player := range request.Players {
		players[i] = player.Latencies
	}
	return &job{
		Request: request, router: r, started: now, waitUntil: now.Add(request.Wait),
		selectors: compile(request.Spec.Selectors), latencies: ranking.Measure(players),
	}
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
	j.router.room.leave(j)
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

// moveOn makes a new attempt at the best place that is left.
func (j *job) moveOn(ctx context.Context, hash string) error {
	p, err := j.choose(time.Now(), j.waiter != nil && j.waiter.served)
	if err != nil || p.offer == nil {
		if p, err = j.nowhere(ctx, p, err); p == nil {
			return err
		}
	}
	terms := j.termsFor(ctx, p.others)
	attempt := j.attemptAt(p, terms.deadline.Add(j.ConfirmWithin))
	if asked, err := j.begin(ctx, p, ledger.Record{Hash: hash, Attempt: attempt}, terms); !asked {
		return err
	}
	if j.last.refusal != likely {
		j.passOver(p, j.last.refusal)
	}
	// A caller that hangs up, or allows next to no time, says nothing about the cluster.
	timedOut := j.last.refusal == unanswered || j.last.refusal == overloaded
	patience := j.router.opts.Patience + j.router.opts.Links.Allowance(attempt.Cluster)
	if timedOut && ctx.Err() == nil && j.last.took >= patience/2 {
		p.offer.slot.Member.Avoid(time.Now().Add(avoidFor))
	}
	return j.conclude(ctx, attempt)
}

// attemptAt keeps the open attempt if that was made at the same place: a new one
// would take a second server from a cluster that is only slow.
func (j *job) attemptAt(p *pick, deadline time.Time) ledger.Attempt {
	attempt := ledger.Attempt{Token: rand.Text(), Cluster: p.offer.slot.Member.Name, Namespace: j.Namespace, Fleet: p.fleet(), Deadline: deadline}
	if open := j.entry.Record().Attempt; !j.last.knownEmpty && open.Cluster == attempt.Cluster && open.Fleet == attempt.Fleet {
		attempt.Token, attempt.Shared = open.Token, true
		if open.Deadline.After(deadline) {
			attempt.Deadline = open.Deadline
		}
	}
	return attempt
}

// begin records an attempt and sends it, unless its cluster is too busy or the
// record has news. Either way it gives up the pick's hold.
func (j *job) begin(ctx context.Context, p *pick, record ledger.Record, t terms) (asked bool, err error) {
	defer j.router.room.nudge()
	defer p.release()
	leave, ok := j.router.perCluster.take(record.Attempt.Cluster, j.Caller, j.Target())
	if !ok {
		j.passOver(p, overloaded)
		return false, nil
	}
	defer leave()
	if asked, err = j.swap(ctx, record); asked {
		first := j.last.token == ""
		j.last = j.ask(ctx, record.Attempt, t)
		if first {
			j.router.opts.Observer.AskedFirst(record.Attempt.Cluster, j.last.server != nil)
		}
	}
	return asked, err
}

// nowhere deals with a request that has no place to ask. It returns a pick that
// it waited for, or the request's failure, or neither if the record has news.
func (j *job) nowhere(ctx context.Context, p *pick, failure error) (*pick, error) {
	if failure == nil {
		if resumed, err := j.rideOutHandover(ctx, p.survey); resumed {
			return nil, err
		}
	}
	if believedNew := !j.entry.Record().Used(); believedNew && !j.entry.Unused(ctx) {
		return nil, nil
	}
	patient := failure == nil && p.survey.patient
	if record := j.entry.Record(); record.Used() {
		// Unless waiting could bring a server from elsewhere, a retry does better
		// to find this attempt's server than to have it taken back.
		elsewhere := patient && (j.ID == "" || p.survey.placeToWait(nil, j.router.opts.Random) != nil)
		if !elsewhere && !j.last.knownEmpty {
			return nil, alloc.ReasonOutcomeUnknown.Errorf("cluster %s did not answer, and no other has a server for %s", record.Attempt.Cluster, j.Target())
		}
		if swapped, err := j.swap(ctx, ledger.Record{}); !swapped {
			return nil, err
		}
	}
	if failure != nil {
		return nil, failure
	}
	if !patient {
		return nil, j.refusal(p)
	}
	granted, err := j.router.room.wait(ctx, j)
	if granted != nil || err != nil {
		return granted, err
	}
	// The wait is over. One last look gives the refusal, and finds an answer
	// that another call with this id has had meanwhile.
	j.waitUntil, j.passes, j.entry = time.Time{}, nil, j.router.ledger.Entry(j.Namespace, j.ID)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && j.entry.Unused(ctx) {
		return nil, j.refusal(p)
	}
	return nil, nil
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
