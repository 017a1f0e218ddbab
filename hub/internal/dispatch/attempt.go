package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/ledger"
	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// maxWork is the most time that a request gets beyond what it asks to wait.
	maxWork = 30 * time.Second
	// maxShare is the most that a cluster gets while another could be asked.
	maxShare = 5 * time.Second
	// replyMargin is kept back from a caller's deadline, so that a failure
	// reaches the caller with its reason.
	replyMargin = 100 * time.Millisecond
)

func deadlineOf(ctx context.Context, request *alloc.Request, now time.Time) time.Time {
	allowed := request.Wait + alloc.MaxConfirmTries*request.ConfirmWithin + maxWork
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		allowed = min(allowed, left-min(left/10, replyMargin))
	}
	return now.Add(allowed)
}

// terms are how long one attempt may take.
type terms struct {
	deadline time.Time
	// patience is how long the cluster may say nothing at all; 0 is no bound.
	patience time.Duration
}

// termsFor gives an attempt only part of the time if there is somewhere else to ask.
func (j *job) termsFor(ctx context.Context, others bool) terms {
	now := time.Now()
	deadline, _ := ctx.Deadline()
	left := deadline.Sub(now)
	if !others {
		return terms{deadline: now.Add(min(left, maxWork))}
	}
	return terms{deadline: now.Add(min(left/2, maxShare)), patience: j.router.opts.AttemptTimeout}
}

// outcome is what came of sending an attempt.
type outcome struct {
	token  string
	server *allocationpb.AllocationResponse
	// took is how long the cluster was waited for.
	took time.Duration
	// knownEmpty says that this sending left no server allocated.
	knownEmpty bool
	ending     ending
	// invalid is the cluster's objection to the request itself.
	invalid error
}

func (j *job) ask(ctx context.Context, attempt ledger.Attempt, t terms) outcome {
	allocate := &uplinkv1.Call_Allocate{Request: j.ProtoFor(attempt.Fleet)}
	if claim := max(j.ClaimDeadline, j.ConfirmWithin); claim > 0 {
		allocate.ClaimDeadline = durationpb.New(claim)
	}
	ctx, cancel := context.WithDeadline(ctx, t.deadline)
	defer cancel()
	sent := time.Now()
	result, err := j.call(ctx, attempt, &uplinkv1.Call{Action: &uplinkv1.Call_Allocate_{Allocate: allocate}}, t.patience)

	o := outcome{token: attempt.Token, took: time.Since(sent), knownEmpty: true}
	switch kind := result.GetOutcome(); {
	case errors.Is(err, links.ErrNotSent) && ctx.Err() != nil:
		o.ending = endingOverloaded
	case errors.Is(err, links.ErrNotSent):
		o.ending = endingNotSent
	case kind == uplinkv1.Result_ALLOCATED:
		o.server, o.knownEmpty = result.GetServer(), false
	case kind == uplinkv1.Result_NO_CAPACITY:
		o.ending = endingEmpty
	case kind == uplinkv1.Result_OVERLOADED:
		o.ending = endingOverloaded
	case kind == uplinkv1.Result_ENDED && attempt.Shared: // its server came and went unanswered
	case kind == uplinkv1.Result_INVALID:
		o.invalid = alloc.ReasonInvalid.Errorf("cluster %s refuses the request: %.1000s", attempt.Cluster, result.GetMessage())
	default:
		o.ending, o.knownEmpty = endingNoAnswer, false
	}
	if attempt.Shared && (o.ending == endingOverloaded || o.ending == endingNotSent) {
		o.knownEmpty = false // the cluster did not look, so an earlier sending may still hold a server
	}
	return o
}

// conclude holds the last attempt's server until its game confirms, if the
// request asks for that, and returns the failure that ends the request, if any.
func (j *job) conclude(ctx context.Context, attempt ledger.Attempt) error {
	if j.last.server == nil || j.ConfirmWithin == 0 {
		return j.last.invalid
	}
	waiting, cancel := context.WithTimeout(ctx, j.ConfirmWithin)
	defer cancel()
	await := &uplinkv1.Call{Action: &uplinkv1.Call_AwaitConfirmation_{AwaitConfirmation: &uplinkv1.Call_AwaitConfirmation{}}}
	if result, _ := j.call(waiting, attempt, await, 0); result.GetOutcome() == uplinkv1.Result_ALLOCATED {
		j.last.server = result.GetServer()
		return nil
	}
	j.last.server = nil
	if ctx.Err() != nil { // the game may yet confirm, for a retry
		return nil
	}
	j.unconfirmed++
	if swapped, err := j.swap(ctx, ledger.Record{}); !swapped || j.unconfirmed < alloc.MaxConfirmTries {
		return err
	}
	return j.neverConfirmed()
}

func (j *job) neverConfirmed() error {
	return alloc.ReasonUnconfirmed.Errorf("no game confirmed within %s; servers tried: %d", j.ConfirmWithin, j.unconfirmed)
}

// repeat has the agent answer again, so that a match that is over is not handed out.
func (j *job) repeat(ctx context.Context, attempt ledger.Attempt) (*allocationpb.AllocationResponse, error) {
	result, _ := j.call(ctx, attempt, &uplinkv1.Call{Action: &uplinkv1.Call_Repeat_{Repeat: &uplinkv1.Call_Repeat{}}}, 0)
	switch result.GetOutcome() {
	case uplinkv1.Result_ALLOCATED:
		return result.GetServer(), nil
	case uplinkv1.Result_ENDED:
		return nil, alloc.ReasonEnded.Errorf("this request id got a server in cluster %s, and that allocation is over", attempt.Cluster)
	default:
		j.entry.Withdraw(ctx)
		return nil, alloc.ReasonOutcomeUnknown.Errorf("this request id got a server in cluster %s, which does not answer now", attempt.Cluster)
	}
}

// call returns a result that has a server if it says Allocated. Without one,
// the outcome reads as unknown.
func (j *job) call(ctx context.Context, attempt ledger.Attempt, call *uplinkv1.Call, patience time.Duration) (*uplinkv1.Result, error) {
	call.Namespace, call.Attempt = attempt.Namespace, attempt.Token
	span := traceCall(ctx, attempt.Cluster, call)
	result, err := j.router.opts.Links.Call(ctx, attempt.Cluster, call, patience)
	endCall(span, result, err)
	if result.GetOutcome() == uplinkv1.Result_ALLOCATED {
		if result.GetServer() == nil {
			return nil, links.ErrNoAnswer
		}
		result.Server.Source = attempt.Cluster
	}
	return result, err
}

func (r *Router) takeBack(ctx context.Context, attempt ledger.Attempt) error {
	call := &uplinkv1.Call{Namespace: attempt.Namespace, Attempt: attempt.Token, Action: &uplinkv1.Call_TakeBack_{TakeBack: &uplinkv1.Call_TakeBack{}}}
	result, err := r.opts.Links.Call(ctx, attempt.Cluster, call, r.opts.AttemptTimeout)
	if err != nil {
		return fmt.Errorf("take back a server in %s: %w", attempt.Cluster, err)
	}
	switch result.GetOutcome() {
	case uplinkv1.Result_TAKEN_BACK:
		r.opts.Log.Info("took back a server that no caller was given", "cluster", attempt.Cluster, "namespace", attempt.Namespace)
		r.opts.Observer.TookBack(attempt.Cluster)
		return nil
	case uplinkv1.Result_ENDED:
		return nil
	default:
		return fmt.Errorf("take back a server in %s: %s", attempt.Cluster, result.GetMessage())
	}
}

// traceCall starts the span of a call to a cluster, and has the call carry the trace there.
func traceCall(ctx context.Context, cluster string, call *uplinkv1.Call) tracing.Span {
	ctx, span := tracing.Call(ctx, "ask cluster")
	span.Set("regatta.cluster", cluster)
	span.Set("regatta.attempt", call.GetAttempt())
	call.Traceparent = tracing.Parent(ctx)
	return span
}

func endCall(span tracing.Span, result *uplinkv1.Result, err error) {
	if span.Recording() {
		span.Set("regatta.result", result.GetOutcome().String())
		span.End(err)
	}
}

// traceSwap starts the span of a change to a request id's record. Without an id, nothing is stored.
func (j *job) traceSwap(ctx context.Context, to ledger.Record) tracing.Span {
	if j.ID == "" {
		return tracing.Span{}
	}
	name := "store attempt"
	if to.Answered {
		name = "store answer"
	} else if !to.Used() {
		name = "free request id"
	}
	_, span := tracing.Call(ctx, name)
	return span
}
