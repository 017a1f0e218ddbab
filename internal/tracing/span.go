package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// maxText bounds what a caller's words add to a span.
const maxText = 1024

// Span is one step of a trace. The zero Span records nothing, and costs nothing.
type Span struct{ span trace.Span }

// Serve starts the span of a request that has reached this process. It joins
// the trace in ctx, or else that of a gRPC caller, or else begins one. With
// tracing off the caller's trace is still kept, for logs and the next process.
func (t *Tracer) Serve(ctx context.Context, name string) (context.Context, Span) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = Continue(ctx, incoming(ctx))
	}
	if t == nil {
		return ctx, Span{}
	}
	return start(ctx, t.provider, name, trace.SpanKindServer)
}

// Call starts the span of a call to another process, if ctx is being traced.
func Call(ctx context.Context, name string) (context.Context, Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, Span{}
	}
	return start(ctx, parent.TracerProvider(), name, trace.SpanKindClient)
}

func start(ctx context.Context, provider trace.TracerProvider, name string, kind trace.SpanKind) (context.Context, Span) {
	ctx, span := provider.Tracer(scope).Start(ctx, name, trace.WithSpanKind(kind))
	if !span.IsRecording() {
		return ctx, Span{}
	}
	return ctx, Span{span}
}

// Recording reports whether anything comes of the span.
func (s Span) Recording() bool { return s.span != nil }

// Set adds an attribute, unless its value is empty.
func (s Span) Set(key, value string) {
	if s.span != nil && value != "" {
		s.span.SetAttributes(attribute.String(key, clip(value)))
	}
}

// End ends the span, as failed if err is not nil.
func (s Span) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil {
		s.span.SetStatus(codes.Error, clip(err.Error()))
	}
	s.span.End()
}

// clip also mends UTF-8, since one bad string makes its whole batch unsendable.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "\ufffd") }
