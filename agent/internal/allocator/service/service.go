// Package service is the agent's own allocator service: gRPC and REST on one port.
package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/regatta-dev/regatta/agent/api/allocation/convert"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/observability/tracing"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// Options configure the service.
type Options struct {
	Allocator allocator.Service
	// Clients says who may call, and where. With nil, anyone may.
	Clients *Clients
	// UnallocatedStatus is the HTTP status, and so the gRPC code, for when no server matches.
	UnallocatedStatus int
	// Interceptors see the gRPC calls, and not the REST ones.
	Interceptors []grpc.UnaryServerInterceptor
}

// NewServer returns the service, to be served with TLS or without.
func NewServer(ctx context.Context, o Options) (*http.Server, error) {
	handler, err := newHandler(ctx, o)
	if err != nil {
		return nil, err
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	// A matchmaker has one connection, and the allocator's own limits should be the first that it meets.
	return &http.Server{Handler: handler, Protocols: protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: allocator.DefaultMaxPatient}}, nil
}

func newHandler(ctx context.Context, o Options) (http.Handler, error) {
	unallocated, err := codeForHTTP(o.UnallocatedStatus)
	if err != nil {
		return nil, err
	}
	s := &server{allocator: o.Allocator, unallocated: unallocated}

	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(allocationv1.MaxRequestBytes), grpc.ChainUnaryInterceptor(o.Interceptors...))
	allocationpb.RegisterAllocationServiceServer(rpc, s)
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	reflection.Register(rpc)

	gateway := runtime.NewServeMux(
		runtime.WithIncomingHeaderMatcher(optionHeader),
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{
			MarshalOptions:   protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true},
			UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: true},
		}),
	)
	if err := allocationpb.RegisterAllocationServiceHandlerServer(ctx, gateway, s); err != nil {
		return nil, fmt.Errorf("register the REST route: %w", err)
	}
	rest := http.MaxBytesHandler(gateway, allocationv1.MaxRequestBytes)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(context.WithValue(r.Context(), permitKey{}, o.Clients.permit(r.TLS)))
		if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			rpc.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	}), nil
}

func optionHeader(name string) (string, bool) {
	name = strings.ToLower(name)
	h := allocator.Headers()
	return name, slices.Contains([]string{h.ID, h.Wait, h.Confirm, h.ClaimDeadline, tracing.Header}, name)
}

type permitKey struct{}

type server struct {
	allocationpb.UnimplementedAllocationServiceServer

	allocator   allocator.Service
	unallocated codes.Code
}

func (s *server) Allocate(ctx context.Context, in *allocationpb.AllocationRequest) (*allocationpb.AllocationResponse, error) {
	if err := ctx.Value(permitKey{}).(permit).check(in.GetNamespace()); err != nil {
		return nil, err
	}
	request := allocator.Request{Namespace: in.GetNamespace(), Spec: convert.ToSpec(in)}
	headers, _ := metadata.FromIncomingContext(ctx)
	faults := request.ReadOptions(allocator.Headers(), field.NewPath("headers"), func(name string) string {
		return strings.Join(headers.Get(name), ",")
	})
	if len(faults) > 0 {
		return nil, status.Error(codes.InvalidArgument, faults.ToAggregate().Error())
	}
	result, err := s.allocator.Allocate(ctx, request)
	switch {
	case err == nil:
		return convert.ToResponse(&result), nil
	case errors.Is(err, allocator.ErrNoCapacity) && s.unallocated == codes.OK:
		return &allocationpb.AllocationResponse{}, nil
	default:
		return nil, s.statusError(err)
	}
}
