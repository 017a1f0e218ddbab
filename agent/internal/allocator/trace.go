package allocator

import (
	"cmp"
	"context"
	"errors"

	"github.com/regatta-dev/regatta/internal/tracing"
)

type writeSpans []tracing.Span

func (spans writeSpans) end(err error) {
	for _, span := range spans {
		span.End(err)
	}
}

// traceWrite gives the batch's one write a span in the trace of each request that shares it.
func (b *batch) traceWrite() (spans writeSpans) {
	for _, step := range b.steps {
		if _, span := tracing.Call(step.job.ctx, "write GameServer"); span.Recording() {
			span.Set("regatta.game_server", b.seen.Name)
			spans = append(spans, span)
		}
	}
	return spans
}

// ResultOf names how a request ended, for traces and logs.
func ResultOf(err error) string {
	switch {
	case err == nil:
		return "ALLOCATED"
	case errors.Is(err, ErrInvalid):
		return "INVALID"
	case errors.Is(err, context.DeadlineExceeded):
		return "DEADLINE_EXCEEDED"
	}
	return cmp.Or(ReasonOf(err), "CANCELLED")
}
