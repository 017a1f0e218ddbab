package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Header carries a trace from one process to the next, in the W3C's format.
const Header = "traceparent"

// Continue returns ctx within the trace that a Header names. A malformed one is passed over.
func Continue(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: traceparent})
}

// Parent returns the Header by which another process continues ctx's trace, if it has one.
func Parent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// DialOption has a connection's unary calls continue their context's trace.
func DialOption() grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		ctx, span := Call(ctx, strings.TrimPrefix(method, "/"))
		if parent := Parent(ctx); parent != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, Header, parent)
		}
		err := invoke(ctx, method, request, reply, conn, options...)
		span.End(err)
		return err
	})
}
