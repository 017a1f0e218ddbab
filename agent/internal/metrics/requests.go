package metrics

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Requests counts the agent's calls to the API server. It wraps the transport, because
// client-go's hooks can be registered once in a process, and controller-runtime does that.
type Requests struct {
	results   *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newRequests(r registry) *Requests {
	return &Requests{
		results: r.counters("agones_k8s_client_http_request_total", "Requests to the API server.", "verb", "status_code"),
		durations: r.histograms("agones_k8s_client_http_request_duration_seconds", "How long the API server took to begin each reply.",
			callBounds(), "verb", "endpoint"),
	}
}

// Wrap returns a transport that counts what it sends through next.
func (r *Requests) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{r, next} }

type transport struct {
	requests *Requests
	next     http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	started := time.Now()
	response, err := t.next.RoundTrip(request)
	t.requests.durations.WithLabelValues(request.Method, endpointOf(request.URL.EscapedPath())).Observe(time.Since(started).Seconds())
	result := "<error>"
	if err == nil {
		result = strconv.Itoa(response.StatusCode)
	}
	t.requests.results.WithLabelValues(request.Method, result).Inc()
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// endpointOf returns a path without the names of its namespace and object, or the prefix of a proxy.
func endpointOf(path string) string {
	segments := strings.Split(path, "/")
	start := slices.IndexFunc(segments, func(segment string) bool { return segment == "api" || segment == "apis" })
	if start < 0 {
		return path
	}
	segments = segments[start:]
	resource := 2 // api, VERSION
	if segments[0] == "apis" {
		resource = 3 // apis, GROUP, VERSION
	}
	if len(segments) > resource+2 && segments[resource] == "namespaces" {
		segments[resource+1] = "{namespace}"
		resource += 2
	}
	if len(segments) > resource+1 {
		segments[resource+1] = "{name}"
	}
	return "/" + strings.Join(segments, "/")
}

// RPCs counts the gRPC calls to the allocator service.
type RPCs struct {
	completed               *prometheus.CounterVec
	latency, received, sent *prometheus.HistogramVec
}

func newRPCs(r registry) *RPCs {
	const prefix, method = "agones_grpc_io_server_", "grpc_server_method"
	milliseconds := callBounds()
	for i := range milliseconds {
		milliseconds[i] *= 1000
	}
	sizes := []float64{256, 1024, 2048, 4096, 16384, 65536, 262144, 1048576}
	return &RPCs{
		completed: r.counters(prefix+"completed_rpcs", "gRPC calls to the allocator service.", method, "grpc_server_status"),
		latency:   r.histograms(prefix+"server_latency", "Milliseconds that each call took.", milliseconds, method),
		received:  r.histograms(prefix+"received_bytes_per_rpc", "The size of each request.", sizes, method),
		sent:      r.histograms(prefix+"sent_bytes_per_rpc", "The size of each reply.", sizes, method),
	}
}

// Intercept is a grpc.UnaryServerInterceptor, and so sees only methods that exist.
func (r *RPCs) Intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	started := time.Now()
	reply, err := next(ctx, request)
	method := strings.TrimPrefix(info.FullMethod, "/")
	r.completed.WithLabelValues(method, code.Code(status.Code(err)).String()).Inc()
	r.latency.WithLabelValues(method).Observe(time.Since(started).Seconds() * 1000)
	r.received.WithLabelValues(method).Observe(sizeOf(request))
	r.sent.WithLabelValues(method).Observe(sizeOf(reply))
	return reply, err
}

func sizeOf(message any) float64 {
	m, _ := message.(proto.Message)
	return float64(proto.Size(m))
}
