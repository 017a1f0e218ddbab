// Package service is the agent's own allocator service: gRPC and REST on one port.
package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/bounds"
	"github.com/regatta-dev/regatta/internal/tracing"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// Options configure the service.
type Options struct {
	Allocator alloc.Service
	// Clients says who may call, and where. With nil, anyone may.
	Clients *Clients
	// UnallocatedStatus is the HTTP status, and so the gRPC code, for when no server matches.
	UnallocatedStatus int
	// Interceptors see the gRPC calls, and not the REST ones.
	Interceptors []grpc.UnaryServerInterceptor
}

type service struct {
	allocationpb.UnimplementedAllocationServiceServer
	Options

	unallocated codes.Code // stands for UnallocatedStatus
}

func (s *service) overGRPC(transport ...grpc.ServerOption) *grpc.Server {
	limits := alloc.WireLimits()
	rpc := grpc.NewServer(append(transport, grpc.MaxRecvMsgSize(limits.Bytes), bounds.ServerOption(), grpc.ChainUnaryInterceptor(s.Interceptors...))...)
	rpc.RegisterService(bounds.Service(&allocationpb.AllocationService_ServiceDesc, func(string) bounds.Limits { return limits }), s)
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	reflection.Register(rpc)
	return rpc
}

// overHTTP serves both gRPC and REST.
func (s *service) overHTTP(ctx context.Context) (http.Handler, error) {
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
	rpc, rest := s.overGRPC(), alloc.WireLimits().Guard(gateway)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			rpc.ServeHTTP(w, r)
			return
		}
		if r.TLS != nil {
			r = r.WithContext(peer.NewContext(r.Context(), &peer.Peer{AuthInfo: credentials.TLSInfo{State: *r.TLS}}))
		}
		rest.ServeHTTP(w, r)
	}), nil
}

func optionHeader(name string) (string, bool) {
	name = strings.ToLower(name)
	h := alloc.Headers()
	return name, slices.Contains([]string{h.ID, h.Wait, h.Confirm, h.ClaimDeadline, tracing.Header}, name)
}

// connectionOf returns nil for a call in plaintext.
func connectionOf(ctx context.Context) *tls.ConnectionState {
	if caller, ok := peer.FromContext(ctx); ok {
		if secure, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
			return &secure.State
		}
	}
	return nil
}

func (s *service) Allocate(ctx context.Context, in *allocationpb.AllocationRequest) (*allocationpb.AllocationResponse, error) {
	if err := s.Clients.authorize(connectionOf(ctx), in.GetNamespace()); err != nil {
		return nil, err
	}
	request := alloc.Request{Namespace: in.GetNamespace(), Spec: alloc.SpecFromProto(in)}
	headers, _ := metadata.FromIncomingContext(ctx)
	faults := request.ReadOptions(alloc.Headers(), field.NewPath("headers"), func(name string) string {
		return strings.Join(headers.Get(name), ",")
	})
	if len(faults) > 0 {
		return nil, status.Error(codes.InvalidArgument, faults.ToAggregate().Error())
	}
	result, err := s.Allocator.Allocate(ctx, request)
	switch {
	case err == nil:
		return alloc.StatusToProto(&result), nil
	case alloc.ReasonOf(err) != alloc.ReasonNoCapacity:
		return nil, alloc.Status(err).Err()
	case s.unallocated == codes.OK:
		return &allocationpb.AllocationResponse{}, nil
	default:
		return nil, &alloc.Error{Reason: alloc.ReasonNoCapacity, Message: err.Error(), Code: s.unallocated}
	}
}

// codeForHTTP returns the gRPC code that REST callers see as the given status.
func codeForHTTP(httpStatus int) (codes.Code, error) {
	if httpStatus == http.StatusUnprocessableEntity {
		return codes.InvalidArgument, nil
	}
	for _, code := range []codes.Code{
		codes.ResourceExhausted, codes.OK, codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.NotFound,
		codes.AlreadyExists, codes.Canceled, codes.Internal, codes.Unimplemented, codes.Unavailable, codes.DeadlineExceeded,
	} {
		if runtime.HTTPStatusFromCode(code) == httpStatus {
			return code, nil
		}
	}
	return 0, fmt.Errorf("the status for no match is %d; it must be 200, 400, 401, 403, 404, 409, 422, 429, 499, 500, 501, 503 or 504", httpStatus)
}
