// Package allocapi is everything between an agent's callers and its allocator.
//
// A request comes in by one of three APIs, each a package below this one: kubeapi
// (GameServerAllocation), service (gRPC and REST) and hubcall (the hub's stream).
// The first two may reach any replica, and enter the Chain. The hub talks only to
// the leader, and has chosen the cluster already, so its calls go straight to the allocator.
package allocapi

import (
	"context"
	"log/slog"
	"time"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocapi/forward"
	"github.com/regatta-dev/regatta/agent/internal/allocapi/multicluster"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
)

// Options configure a Chain.
type Options struct {
	Allocator    alloc.Service
	Multicluster multicluster.Options
	Forward      forward.Options
	// Timed puts the metrics in front of a service.
	Timed  func(alloc.Service) alloc.Service
	Tracer *tracing.Tracer
	Log    *slog.Logger
}

// Chain is the way from this replica's APIs to an allocator.
type Chain struct {
	// Entrance is what the APIs call.
	Entrance alloc.Service
	// These two have connections, which their owner must start, drain and close.
	Forwarder *forward.Forwarder
	Router    *multicluster.Router
}

// NewChain links the steps that a request takes, from the last to the first:
//
//	traced → timed → prepared → forwarder ⇢ router → allocator
//
// The steps up to the forwarder run on the replica that was called, and the rest on the leader.
func NewChain(o Options) *Chain {
	router := multicluster.New(o.Allocator, o.Multicluster)
	forwarder := forward.New(router, o.Forward)
	entrance := traced{next: o.Timed(prepared{forwarder}), tracer: o.Tracer, log: o.Log}
	return &Chain{Entrance: entrance, Forwarder: forwarder, Router: router}
}

// traced gives each request a span and a log line.
type traced struct {
	next   alloc.Service
	tracer *tracing.Tracer
	log    *slog.Logger
}

func (t traced) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	began := time.Now()
	ctx, span := t.tracer.Serve(ctx, "allocate")
	server, err := t.next.Allocate(ctx, request)
	span.Finish(ctx, t.log, tracing.Allocation{
		Namespace: request.Namespace, RequestID: request.ID, GameServer: server.GameServerName,
		Result: string(alloc.ReasonOf(err)), Err: err, Took: time.Since(began),
	})
	return server, err
}

// prepared passes on only valid requests, with their defaults.
type prepared struct{ next alloc.Service }

func (p prepared) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	if err := request.PrepareForAgent(); err != nil {
		return allocationv1.GameServerAllocationStatus{}, err
	}
	return p.next.Allocate(ctx, request)
}
