package cli

import (
	"context"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// failOver repeats a call that a replica could not serve at those after it, if a
// repeat is harmless. gRPC itself moves on only while a call has not been sent.
func failOver(hubs *manual.Resolver, addresses []resolver.Address) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		first := invoke(ctx, method, request, reply, conn, opts...)
		if len(addresses) == 1 || !worthRepeating(method, request, first) {
			return first
		}
		defer hubs.UpdateState(resolver.State{Addresses: addresses})
		for i := 1; i < len(addresses); i++ {
			hubs.UpdateState(resolver.State{Addresses: addresses[i:]})
			if err := invoke(ctx, method, request, reply, conn, opts...); !worthRepeating(method, request, err) {
				return err
			}
		}
		return first
	}
}

func worthRepeating(method string, request any, err error) bool {
	if status.Code(err) != codes.Unavailable {
		return false
	}
	if allocation, ok := request.(*hubv1.AllocateRequest); ok && method == hubv1.Allocator_Allocate_FullMethodName {
		return allocation.GetRequestId() != "" || hubv1.ReasonOf(err) == hubv1.Reason_OVERLOADED
	}
	name := path.Base(method)
	return strings.HasPrefix(name, "List") || strings.HasPrefix(name, "Get") || name == "Plan" || name == "Explain"
}
