package uplink

import (
	"context"
	"errors"
	"time"

	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// performTraced is Perform, within the hub's trace. A call that brings none
// starts none: whether to trace is for the start of a request to decide.
func (l *Link) performTraced(ctx context.Context, call *uplinkv1.Call) *uplinkv1.Result {
	if call.GetTakeBack() != nil || call.GetTakeBackIfUnanswered() != nil { // it comes after its request has ended
		return Perform(ctx, &l.opts, call)
	}
	began, span := time.Now(), tracing.Span{}
	if parent := call.GetTraceparent(); parent != "" {
		ctx, span = l.opts.Tracer.Serve(tracing.Continue(ctx, parent), spanName(call))
	}
	result := Perform(ctx, &l.opts, call)
	ended := tracing.Allocation{
		Namespace: call.GetNamespace(), Attempt: call.GetAttempt(), GameServer: result.GetServer().GetGameServerName(),
		Result: result.GetOutcome().String(), Took: time.Since(began),
	}
	if result.GetOutcome() == uplinkv1.Result_UNKNOWN {
		ended.Result = "OUTCOME_UNKNOWN"
	}
	if result.GetMessage() != "" {
		ended.Err = errors.New(result.GetMessage())
	}
	span.Finish(ctx, l.opts.Log, ended)
	return result
}

func spanName(call *uplinkv1.Call) string {
	switch {
	case call.GetRepeat() != nil:
		return "repeat"
	case call.GetAwaitConfirmation() != nil:
		return "await confirmation"
	}
	return "allocate"
}
