package router

import (
	"context"

	"github.com/regatta-dev/regatta/hub/internal/ledger"
	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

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
