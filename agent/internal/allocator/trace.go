package allocator

import (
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
