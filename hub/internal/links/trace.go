package links

import (
	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// traceRelay puts this replica's span between a traced call's sender and the agent.
func (k *link) traceRelay(call *uplinkv1.Call) tracing.Span {
	if call.GetTraceparent() == "" {
		return tracing.Span{}
	}
	ctx, span := k.tracer.Serve(tracing.Continue(k.life, call.GetTraceparent()), "relay")
	span.Set("regatta.cluster", k.cluster)
	call.Traceparent = tracing.Parent(ctx)
	return span
}
