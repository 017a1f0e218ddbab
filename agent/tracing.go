package agent

import (
	"context"
	"log/slog"
	"time"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
)

// traced returns a service whose requests each get a span and a log line.
func (a *agent) traced(next alloc.Service) alloc.Service {
	return &tracedService{next: next, tracer: a.tracer, log: a.log}
}

type tracedService struct {
	next   alloc.Service
	tracer *tracing.Tracer
	log    *slog.Logger
}

func (s *tracedService) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	began := time.Now()
	ctx, span := s.tracer.Serve(ctx, "allocate")
	server, err := s.next.Allocate(ctx, request)
	span.Finish(ctx, s.log, tracing.Allocation{
		Namespace: request.Namespace, RequestID: request.ID, GameServer: server.GameServerName,
		Result: string(alloc.ReasonOf(err)), Err: err, Took: time.Since(began),
	})
	return server, err
}
