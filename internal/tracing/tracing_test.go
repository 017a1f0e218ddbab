package tracing

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/logging"
)

const (
	callersTrace = "0af7651916cd43dd8448eb211c80319c"
	sampled      = "00-" + callersTrace + "-b7ad6b7169203331-01"
	unsampled    = "00-" + callersTrace + "-b7ad6b7169203331-00"
)

func TestTheEnvironmentChoosesTheProtocol(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector:4318 "
	for name, tc := range map[string]struct{ variables, want, refusal string }{
		"nothing is off":                     {},
		"a name alone is off":                {variables: "SERVICE_NAME=hub"},
		"an endpoint turns it on, over HTTP": {variables: endpoint, want: protocolHTTP},
		"so does one for traces only":        {variables: "EXPORTER_OTLP_TRACES_ENDPOINT=https://collector/v1/traces", want: protocolHTTP},
		"so does the exporter's name":        {variables: "TRACES_EXPORTER=otlp", want: protocolHTTP},
		"the protocol for traces wins":       {variables: endpoint + "EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_TRACES_PROTOCOL=grpc", want: protocolGRPC},
		"none wins over an endpoint":         {variables: endpoint + "TRACES_EXPORTER=none"},
		"so does a disabled SDK":             {variables: endpoint + "SDK_DISABLED=TRUE"},
		"further propagators do no harm":     {variables: endpoint + "PROPAGATORS=baggage,tracecontext", want: protocolHTTP},
		"another exporter is refused":        {variables: "TRACES_EXPORTER=zipkin", refusal: `OTEL_TRACES_EXPORTER is "zipkin"`},
		"so is JSON":                         {variables: endpoint + "EXPORTER_OTLP_PROTOCOL=http/json", refusal: "OTEL_EXPORTER_OTLP_PROTOCOL"},
		"so is an endpoint with no scheme":   {variables: "EXPORTER_OTLP_ENDPOINT=collector:4317", refusal: "must be a URL"},
		"so is B3 alone":                     {variables: endpoint + "PROPAGATORS=b3", refusal: "OTEL_PROPAGATORS"},
	} {
		t.Run(name, func(t *testing.T) {
			variables := map[string]string{}
			for variable := range strings.FieldsSeq(tc.variables) {
				name, value, _ := strings.Cut(variable, "=")
				variables["OTEL_"+name] = value
			}
			got, err := protocolOf(func(name string) string { return variables[name] })
			if got != tc.want || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %q, %v; want %q, and a refusal with %q", got, err, tc.want, tc.refusal)
			}
		})
	}
}

func TestAVariableThatCannotBeHonouredCostsOnlyTheTraces(t *testing.T) {
	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT":    "collector:4317",
		"OTEL_PROPAGATORS":               "b3",
		"OTEL_RESOURCE_ATTRIBUTES":       "no-value",
		"OTEL_BSP_MAX_QUEUE_SIZE":        "9000000000000000000",
		"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "-1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
			t.Setenv(name, value)
			var output bytes.Buffer
			tracer := New(t.Context(), Service{Name: "regatta-agent"}, newLog(&output, "error"))
			if tracer != nil || !strings.Contains(output.String(), name) {
				t.Errorf("got the tracer %v and the log %q; want none, and an error that names the variable", tracer, output.String())
			}
		})
	}
}

// allocate does what a hub does for one request, and returns what it would send to the agent.
func allocate(ctx context.Context, tracer *Tracer, log *slog.Logger, ended Allocation) string {
	ctx, span := tracer.Serve(ctx, "allocate")
	calling, call := Call(ctx, "ask cluster")
	call.Set("regatta.cluster", ended.Cluster)
	parent := Parent(calling)
	call.End(nil)
	span.Finish(ctx, log, ended)
	return parent
}

func fromCaller(traceparent string) context.Context {
	headers := metadata.Pairs("authorization", "Bearer token", "user-agent", "matchmaker")
	if traceparent != "" {
		headers.Set(Header, traceparent)
	}
	return metadata.NewIncomingContext(context.Background(), headers)
}

func newLog(w io.Writer, level string) *slog.Logger {
	log, _ := logging.New(w, level) // the levels here are valid
	return log
}

func TestWhatARequestLeavesBehind(t *testing.T) {
	for name, tc := range map[string]struct {
		off                        bool
		traceparent, result, level string
		spans                      int
		joins                      bool   // what goes downstream is in the caller's trace
		logged                     string // at this level
	}{
		"a caller's trace is joined":                {traceparent: sampled, spans: 2, joins: true, logged: "INFO"},
		"without one, a trace begins":               {spans: 2, logged: "INFO"},
		"a malformed one is passed over":            {traceparent: "00-junk", spans: 2, logged: "INFO"},
		"a caller's choice not to sample is obeyed": {traceparent: unsampled, joins: true},
		"when off, a caller's trace is passed on":   {off: true, traceparent: sampled, joins: true},
		"and its id is logged, for debugging":       {off: true, traceparent: sampled, level: "debug", joins: true, logged: "DEBUG"},
		"a server in doubt is always logged":        {off: true, traceparent: sampled, result: "OUTCOME_UNKNOWN", joins: true, logged: "WARN"},
	} {
		t.Run(name, func(t *testing.T) {
			recorder := tracetest.NewSpanRecorder()
			tracer := &Tracer{sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))}
			if tc.off {
				tracer = nil
			}
			var output bytes.Buffer
			parent := allocate(fromCaller(tc.traceparent), tracer, newLog(&output, cmp.Or(tc.level, "info")), Allocation{RequestID: "match", Result: tc.result})
			if got := len(recorder.Ended()); got != tc.spans || parent == "" || strings.Contains(parent, callersTrace) != tc.joins {
				t.Errorf("%d spans, and %q sent on; want %d, and in the caller's trace: %t", got, parent, tc.spans, tc.joins)
			}
			var line struct{ Level, RequestID, TraceID string }
			_ = json.Unmarshal(output.Bytes(), &line) // no line leaves it empty
			if line.Level != tc.logged || tc.logged != "" && (line.RequestID != "match" || line.TraceID != parent[3:35]) {
				t.Errorf("logged %q; want level %q, the request's id and that of %s", output.String(), tc.logged, parent)
			}
		})
	}
}

func TestSpansReachACollectorOverHTTPWhateverACallerWrote(t *testing.T) {
	exports := make(chan []byte, 10)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails to decode
		exports <- body
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	t.Setenv("OTEL_SERVICE_NAME", "renamed")
	log := newLog(io.Discard, "info")
	tracer := New(t.Context(), Service{Name: "regatta-hub", Instance: "hub-1"}, log)
	_, span := tracer.Serve(t.Context(), "allocate")
	span.Finish(t.Context(), log, Allocation{RequestID: "x" + strings.Repeat("é", 1<<20), Err: errors.New("bad \xff")})
	if err := tracer.provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}

	var export collectorpb.ExportTraceServiceRequest
	if len(exports) != 1 || proto.Unmarshal(<-exports, &export) != nil {
		t.Fatal("the collector did not get one export that it could read")
	}
	for _, want := range []string{`"renamed"`, `"hub-1"`, `"allocate"`, "STATUS_CODE_ERROR"} {
		if text := export.String(); !strings.Contains(text, want) || len(text) > 8*maxText {
			t.Errorf("the export lacks %s, or is too long: %.3000s", want, text)
		}
	}
}

func TestTracingThatIsOffAllocatesNothing(t *testing.T) {
	ctx, log := fromCaller(""), newLog(io.Discard, "info")
	if got := testing.AllocsPerRun(100, func() { allocate(ctx, nil, log, served()) }); got != 0 {
		t.Errorf("a request makes %v heap allocations, want none", got)
	}
}

func served() Allocation {
	return Allocation{Namespace: "games", RequestID: "match", Caller: "matchmaker", Result: "ALLOCATED", Cluster: "eu", GameServer: "arena-1"}
}

func BenchmarkRequest(b *testing.B) {
	for name, tracer := range map[string]*Tracer{
		"off":       nil,
		"unsampled": {sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample()))},
		"sampled":   {sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))},
	} {
		b.Run(name, func(b *testing.B) {
			ctx, log := fromCaller(""), newLog(io.Discard, "info")
			b.ReportAllocs()
			for b.Loop() {
				allocate(ctx, tracer, log, served())
			}
		})
		tracer.Close()
	}
}
