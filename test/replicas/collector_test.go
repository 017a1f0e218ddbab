package replicas_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
)

// collector takes spans over OTLP from the sandbox's hubs and agents.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer

	address string

	mu    sync.Mutex
	spans map[string]collectedSpan // by id
}

type collectedSpan struct {
	*tracepb.Span

	service string
}

// startCollector returns one that serves until the process ends.
func startCollector() *collector {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	c, server := &collector{address: listener.Addr().String(), spans: map[string]collectedSpan{}}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // if it fails, no span comes
	return c
}

// environment has servers trace only the requests that ask for it.
func (c *collector) environment() []string {
	return []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + c.address, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_EXPORTER_OTLP_TIMEOUT=120000",
		"OTEL_TRACES_SAMPLER=parentbased_always_off", "OTEL_BSP_SCHEDULE_DELAY=100",
	}
}

func (c *collector) Export(_ context.Context, export *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range export.GetResourceSpans() {
		var service string
		for _, attribute := range process.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = strings.TrimPrefix(attribute.GetValue().GetStringValue(), "regatta-")
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans[hex.EncodeToString(span.GetSpanId())] = collectedSpan{span, service}
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

// paths returns each span of a trace with its ancestors, as "PARENT-ID > hub: allocate > …".
func (c *collector) paths(traceID string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var paths []string
	for id, span := range c.spans {
		if hex.EncodeToString(span.GetTraceId()) == traceID {
			paths = append(paths, c.pathTo(id))
		}
	}
	slices.Sort(paths)
	return paths
}

func (c *collector) pathTo(id string) string {
	span, ok := c.spans[id]
	if !ok {
		return id
	}
	return fmt.Sprintf("%s > %s: %s", c.pathTo(hex.EncodeToString(span.GetParentSpanId())), span.service, span.GetName())
}
