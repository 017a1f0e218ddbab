package metrics

import (
	"context"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/metrics"
)

// RPCs counts the gRPC calls to the allocator service.
type RPCs struct {
	completed               metrics.Histograms[completion]
	latency, received, sent metrics.Histograms[string] // by method
}

type completion struct {
	method string
	code   code.Code
}

func newRPCs() *RPCs {
	r := &RPCs{}
	for _, seconds := range callBounds() {
		r.latency.Bounds = append(r.latency.Bounds, seconds*1000)
	}
	r.received.Bounds = []float64{256, 1024, 2048, 4096, 16384, 65536, 262144, 1048576}
	r.sent.Bounds = r.received.Bounds
	return r
}

// Intercept is a grpc.UnaryServerInterceptor, and so sees only methods that exist.
func (r *RPCs) Intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	started := time.Now()
	reply, err := next(ctx, request)
	method := strings.TrimPrefix(info.FullMethod, "/")
	r.completed.Count(completion{method, code.Code(status.Code(err))})
	r.latency.Of(method).Observe(time.Since(started).Seconds() * 1000)
	r.received.Of(method).Observe(sizeOf(request))
	r.sent.Of(method).Observe(sizeOf(reply))
	return reply, err
}

func sizeOf(message any) float64 {
	m, _ := message.(proto.Message)
	return float64(proto.Size(m))
}

func (r *RPCs) write(p *metrics.Page) {
	labels := []string{"grpc_server_method", "grpc_server_status"}
	p.Counter(metrics.Family{Name: "agones_grpc_io_server_completed_rpcs", Help: "gRPC calls to the allocator service.", Labels: labels})
	for c, calls := range r.completed.All() {
		p.Sample(calls.Count(), c.method, c.code.String())
	}
	histogram := func(name, help string, byMethod *metrics.Histograms[string]) {
		p.Histogram(metrics.Family{Name: name, Help: help, Labels: labels[:1]})
		for method, h := range byMethod.All() {
			p.Distribution(h, method)
		}
	}
	histogram("agones_grpc_io_server_server_latency", "Milliseconds that each call took.", &r.latency)
	histogram("agones_grpc_io_server_received_bytes_per_rpc", "The size of each request.", &r.received)
	histogram("agones_grpc_io_server_sent_bytes_per_rpc", "The size of each reply.", &r.sent)
}
