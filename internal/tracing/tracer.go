// Package tracing follows an allocation from process to process, with OpenTelemetry.
//
// Only a server's entry points hold the Tracer. The code below them finds the
// trace in its context, and does no work if there is none.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	scope = "github.com/regatta-dev/regatta"
	// flushTimeout is how long a stopping server waits for a collector.
	flushTimeout = 2 * time.Second
	// maxQueued is the most spans that may be set to wait for export.
	maxQueued = 1 << 20

	protocolGRPC = "grpc"
	protocolHTTP = "http/protobuf"
)

// Tracer exports one process's spans. A nil Tracer is tracing turned off, and may be used.
type Tracer struct{ provider *sdktrace.TracerProvider }

// Service names a process, unless OTEL_SERVICE_NAME or OTEL_RESOURCE_ATTRIBUTES do.
type Service struct {
	// Instance is the replica's name, and may be empty.
	Name, Instance string
}

// New returns the Tracer that the OTEL_ variables ask for, which is nil unless they
// name an endpoint or an exporter. Close it. Platforms set these variables for every
// Pod, so one that cannot be honoured costs the traces and nothing more.
func New(ctx context.Context, service Service, log *slog.Logger) *Tracer {
	tracer, err := fromEnvironment(ctx, service, log)
	if err != nil {
		log.Error("running without traces", "error", err)
	}
	return tracer
}

func fromEnvironment(ctx context.Context, service Service, log *slog.Logger) (*Tracer, error) {
	protocol, err := protocolOf(os.Getenv)
	if protocol == "" {
		return nil, err
	}
	// The library reports failed exports in no other way.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing has a problem", "error", err) }))
	names := []attribute.KeyValue{attribute.String("service.name", service.Name)}
	if service.Instance != "" {
		names = append(names, attribute.String("service.instance.id", service.Instance))
	}
	process, err := resource.New(ctx,
		resource.WithAttributes(names...), resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	var exporter sdktrace.SpanExporter
	if protocol == protocolGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the export of traces: %w", err)
	}
	log.Info("exporting traces", "protocol", protocol)
	return &Tracer{sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(process))}, nil
}

// Close sends the spans that are still queued, if the collector takes them soon.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// protocolOf returns the protocol to export by, or none. It refuses the
// settings that would otherwise lose every trace in silence.
func protocolOf(getenv func(string) string) (string, error) {
	otlp := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter, endpoint := strings.ToLower(getenv("OTEL_TRACES_EXPORTER")), otlp("ENDPOINT")
	protocol := cmp.Or(strings.ToLower(otlp("PROTOCOL")), protocolHTTP)
	propagators := strings.Fields(strings.ReplaceAll(cmp.Or(getenv("OTEL_PROPAGATORS"), "tracecontext"), ",", " "))
	switch {
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and must be otlp or none", exporter)
	case protocol != protocolGRPC && protocol != protocolHTTP:
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, and must be %s or %s", protocol, protocolGRPC, protocolHTTP)
	case endpoint != "" && !isHTTPURL(endpoint): // not quoted: it may hold a password
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318, or https:// for TLS")
	case !slices.Contains(propagators, "tracecontext"):
		return "", errors.New("OTEL_PROPAGATORS must include tracecontext, the only format that Regatta reads and writes")
	}
	// The library makes its buffers from these unchecked, and panics.
	for _, name := range []string{"OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"} {
		if spans, err := strconv.Atoi(getenv(name)); err == nil && (spans < 0 || spans > maxQueued) {
			return "", fmt.Errorf("%s is %d, and must be from 0 to %d", name, spans, maxQueued)
		}
	}
	return protocol, nil
}

func isHTTPURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
