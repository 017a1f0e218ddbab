package hubclient

import (
	"context"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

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

func TestAnAllocationThatIsTurnedAwayWaitsOnForTheRestOfItsTime(t *testing.T) {
	stopping, err := status.New(codes.Unavailable, "stopping").WithDetails(&errdetails.ErrorInfo{Domain: hubv1.ErrorDomain, Reason: hubv1.Reason_OVERLOADED.String()})
	if err != nil {
		t.Fatal(err)
	}
	lost := status.Error(codes.Unavailable, "the connection broke")
	for name, tc := range map[string]struct {
		wait    time.Duration
		replies []error // each after 10 s
		want    []string
	}{
		"it keeps count of its wait":        {time.Minute, []error{stopping.Err(), stopping.Err(), nil}, []string{"1m0s after 0s", "49.9s after 10.1s", "39.7s after 20.3s"}},
		"it ends with its wait":             {15 * time.Second, []error{stopping.Err(), stopping.Err()}, []string{"15s after 0s", "4.9s after 10.1s"}},
		"one that does not wait fails":      {0, []error{stopping.Err()}, []string{"0s after 0s"}},
		"one that may have allocated fails": {time.Minute, []error{lost}, []string{"1m0s after 0s"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				hub := func(_ context.Context, _ string, request, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
					sent := request.(*hubv1.AllocateRequest)
					got = append(got, sent.GetWait().AsDuration().String()+" after "+sent.GetWaited().AsDuration().String())
					time.Sleep(10 * time.Second)
					return tc.replies[min(len(got), len(tc.replies))-1]
				}
				request := &hubv1.AllocateRequest{Wait: durationpb.New(tc.wait)}
				err := failOver(nil, make([]resolver.Address, 1))(t.Context(), hubv1.Allocator_Allocate_FullMethodName, request, nil, nil, hub)
				if last := tc.replies[len(tc.replies)-1]; !slices.Equal(got, tc.want) || status.Code(err) != status.Code(last) {
					t.Errorf("sent %q and ended with %v, want %q and %v", got, err, tc.want, last)
				}
			})
		})
	}
}
