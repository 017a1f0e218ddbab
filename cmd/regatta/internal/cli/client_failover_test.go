package cli

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// replicaThatEnds answers every allocation with one code.
type replicaThatEnds struct {
	hubv1.UnimplementedAllocatorServer

	code codes.Code
}

func (r replicaThatEnds) Allocate(context.Context, *hubv1.AllocateRequest) (*hubv1.AllocateResponse, error) {
	return &hubv1.AllocateResponse{}, status.Error(r.code, "so it is")
}

func TestACallMovesOnOnlyIfARepeatIsHarmless(t *testing.T) {
	for name, tc := range map[string]struct {
		id       string
		replicas []codes.Code
		want     codes.Code
	}{
		"with an id it tries each replica": {"match", []codes.Code{codes.Unavailable, codes.Unavailable, codes.OK}, codes.OK},
		"it tries each only once":          {"match", []codes.Code{codes.Unavailable, codes.Unavailable}, codes.Unavailable},
		"an answer is final":               {"match", []codes.Code{codes.ResourceExhausted, codes.OK}, codes.ResourceExhausted},
		"with none it may have allocated":  {"", []codes.Code{codes.Unavailable, codes.OK}, codes.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			var addresses []resolver.Address
			for _, code := range tc.replicas {
				listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				server := grpc.NewServer()
				hubv1.RegisterAllocatorServer(server, replicaThatEnds{code: code})
				go func() { _ = server.Serve(listener) }()
				t.Cleanup(server.Stop)
				addresses = append(addresses, resolver.Address{Addr: listener.Addr().String()})
			}
			hubs := manual.NewBuilderWithScheme("regatta")
			hubs.InitialState(resolver.State{Addresses: addresses[:1]}) // a busy machine must not connect to a later one first
			conn, err := grpc.NewClient("regatta:///hub", grpc.WithResolvers(hubs),
				grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(failOver(hubs, addresses)))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			if _, err := hubv1.NewAllocatorClient(conn).Allocate(t.Context(), &hubv1.AllocateRequest{RequestId: tc.id}); status.Code(err) != tc.want {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}
