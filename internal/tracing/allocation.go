package tracing

import (
	"context"
	"log/slog"
	"time"
)

// Allocation is how one request for a server ended. The hub and the agent
// report it alike, so that one query finds it in both. Any text may be empty.
type Allocation struct {
	Namespace, RequestID, Attempt, Caller string
	// Result is ALLOCATED, or the reason for Err.
	Result              string
	Cluster, GameServer string
	Took                time.Duration
	Err                 error
}

// Finish ends an allocation's span, and logs the allocation with the trace's id:
// as a warning if its outcome is unknown, else as information if the span was
// recorded, so that every trace has its lines, and else for debugging.
func (s Span) Finish(ctx context.Context, log *slog.Logger, a Allocation) {
	level := slog.LevelDebug
	switch {
	case a.Result == "OUTCOME_UNKNOWN":
		level = slog.LevelWarn
	case s.Recording():
		level = slog.LevelInfo
	case !log.Enabled(ctx, level):
		return
	}
	attrs := []slog.Attr{LogAttr(ctx), slog.Float64("seconds", a.Took.Seconds())}
	for _, field := range []struct{ inSpan, inLog, value string }{
		{"regatta.request_id", "requestId", a.RequestID},
		{"regatta.attempt", "attempt", a.Attempt},
		{"regatta.caller", "caller", a.Caller},
		{"regatta.namespace", "namespace", a.Namespace},
		{"regatta.result", "result", a.Result},
		{"regatta.cluster", "cluster", a.Cluster},
		{"regatta.game_server", "server", a.GameServer},
	} {
		if field.value != "" {
			s.Set(field.inSpan, field.value)
			attrs = append(attrs, slog.String(field.inLog, clip(field.value)))
		}
	}
	if a.Err != nil {
		attrs = append(attrs, slog.String("error", clip(a.Err.Error())))
	}
	log.LogAttrs(ctx, level, "allocation ended", attrs...)
	s.End(a.Err)
}
