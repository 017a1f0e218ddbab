package uplink

import (
	"context"
	"errors"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/alloc"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Perform carries out one call, within ctx's deadline. Of opts it uses only Allocator and Timed.
func Perform(ctx context.Context, opts *Options, call *uplinkv1.Call) *uplinkv1.Result {
	a := opts.Allocator
	key := alloc.Key{Namespace: call.GetNamespace(), Attempt: call.GetAttempt()}
	switch {
	case key.Attempt == "":
		return &uplinkv1.Result{Outcome: uplinkv1.Result_INVALID, Message: "the call names no attempt"}
	case ctx.Err() != nil:
		return &uplinkv1.Result{Outcome: uplinkv1.Result_OVERLOADED, Message: "the call arrived after its deadline"}
	case call.GetAllocate() != nil:
		request := alloc.Request{
			Namespace: key.Namespace, Attempt: key.Attempt,
			Spec:          alloc.SpecFromProto(call.GetAllocate().GetRequest()),
			ClaimDeadline: call.GetAllocate().GetClaimDeadline().AsDuration(),
		}
		if err := request.PrepareForAgent(); err != nil {
			return failure(err)
		}
		return resultOf(opts.Timed.Allocate(ctx, request))
	case call.GetRepeat() != nil:
		return resultOf(a.Lookup(ctx, key))
	case call.GetAwaitConfirmation() != nil:
		if err := a.AwaitConfirmation(ctx, key); errors.Is(err, context.DeadlineExceeded) {
			return &uplinkv1.Result{Outcome: uplinkv1.Result_UNCONFIRMED}
		} else if err != nil {
			return failure(err)
		}
		return resultOf(a.Lookup(ctx, key))
	case call.GetTakeBack() != nil:
		return takeBack(ctx, a, key, a.TakeBack)
	case call.GetTakeBackIfUnanswered() != nil:
		return takeBack(ctx, a, key, a.TakeBackIfUnanswered)
	default:
		return &uplinkv1.Result{Outcome: uplinkv1.Result_INVALID, Message: "this agent does not know the call's action"}
	}
}

// takeBack answers TAKEN_BACK, ENDED, or ALLOCATED if the allocation stands. Any failure is UNKNOWN, so that the hub asks again.
func takeBack(ctx context.Context, a *allocator.Allocator, key alloc.Key, take func(context.Context, alloc.Key) (bool, error)) *uplinkv1.Result {
	taken, err := take(ctx, key)
	if err != nil {
		return &uplinkv1.Result{Outcome: uplinkv1.Result_UNKNOWN, Message: err.Error()}
	}
	if taken {
		return &uplinkv1.Result{Outcome: uplinkv1.Result_TAKEN_BACK}
	}
	result := resultOf(a.Lookup(ctx, key))
	if result.Outcome != uplinkv1.Result_ALLOCATED && result.Outcome != uplinkv1.Result_ENDED {
		result.Outcome = uplinkv1.Result_UNKNOWN
	}
	return result
}

// NoteAnswered passes on HubMessage.answered. It must come before the calls of the same message.
func NoteAnswered(a *allocator.Allocator, attempts []*uplinkv1.Name) {
	for _, attempt := range attempts {
		a.NoteAnswered(alloc.Key{Namespace: attempt.GetNamespace(), Attempt: attempt.GetName()})
	}
}

func resultOf(server allocationv1.GameServerAllocationStatus, err error) *uplinkv1.Result {
	if err != nil {
		return failure(err)
	}
	return &uplinkv1.Result{Outcome: uplinkv1.Result_ALLOCATED, Server: alloc.StatusToProto(&server)}
}

// failure says that nothing was written only where the allocator does.
func failure(err error) *uplinkv1.Result {
	return &uplinkv1.Result{Outcome: alloc.ReasonOf(err).Meaning().Outcome, Message: err.Error()}
}
