package service_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocapi/service"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

type failure struct{ err error }

func (f failure) Allocate(context.Context, alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	return allocationv1.GameServerAllocationStatus{}, f.err
}

// serve returns the server, its address, and a function that stops it and waits.
func serve(t *testing.T, o service.Options, config *tls.Config) (_ *service.Server, address string, stop func()) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := service.NewServer(t.Context(), o, listener, config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return server, listener.Addr().String(), stop
}

func dial(t *testing.T, address string, security credentials.TransportCredentials) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(security))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// start serves without TLS, and returns the REST handler and a gRPC connection.
func start(t *testing.T, o service.Options) (http.Handler, *grpc.ClientConn) {
	t.Helper()
	server, address, _ := serve(t, o, nil)
	return server.Web.Handler, dial(t, address, insecure.NewCredentials())
}

func TestOutcomes(t *testing.T) {
	for name, tc := range map[string]struct {
		err         error
		unallocated int
		code        codes.Code
		http        int
	}{
		"empty":                   {alloc.ReasonNoCapacity.Err(), 429, codes.ResourceExhausted, 429},
		"empty, as 503":           {alloc.ReasonNoCapacity.Err(), 503, codes.Unavailable, 503},
		"empty, as 200":           {alloc.ReasonNoCapacity.Err(), 200, codes.OK, 200},
		"contention":              {alloc.ReasonContention.Err(), 429, codes.Aborted, 409},
		"overloaded is not empty": {alloc.ReasonOverloaded.Err(), 429, codes.Unavailable, 503},
		"an unknown outcome":      {alloc.ReasonOutcomeUnknown.Err(), 429, codes.Unavailable, 503},
		"ended":                   {alloc.ReasonEnded.Err(), 429, codes.FailedPrecondition, 400},
		"a deadline":              {context.DeadlineExceeded, 429, codes.DeadlineExceeded, 504},
		"another cluster's code":  {&alloc.Error{Reason: alloc.ReasonRefused, Code: codes.PermissionDenied}, 429, codes.PermissionDenied, 403},
	} {
		t.Run(name, func(t *testing.T) {
			rest, conn := start(t, service.Options{Allocator: failure{tc.err}, UnallocatedStatus: tc.unallocated})
			if _, err := allocationpb.NewAllocationServiceClient(conn).Allocate(t.Context(), &allocationpb.AllocationRequest{}); status.Code(err) != tc.code {
				t.Errorf("gRPC: %v, want %v", err, tc.code)
			}
			reply := httptest.NewRecorder()
			rest.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/gameserverallocation", strings.NewReader(`{}`)))
			if reply.Code != tc.http {
				t.Errorf("REST: %d, want %d", reply.Code, tc.http)
			}
		})
	}
}

func TestAMegabyteOfEmptySelectorsIsRefusedUndecoded(t *testing.T) {
	const many, want = 340_000, "gameServerSelectors: Too many: must have at most 64 items"
	rest, conn := start(t, service.Options{UnallocatedStatus: 429}) // with no allocator to reach
	request := &allocationpb.AllocationRequest{GameServerSelectors: make([]*allocationpb.GameServerSelector, many)}
	if _, err := allocationpb.NewAllocationServiceClient(conn).Allocate(t.Context(), request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
		t.Errorf("gRPC: %v, want %q", err, want)
	}
	reply, body := httptest.NewRecorder(), `{"gameServerSelectors": [`+strings.Repeat("{},", many)+`{}]}`
	rest.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/gameserverallocation", strings.NewReader(body)))
	if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), want) {
		t.Errorf("REST: %d %s, want %q", reply.Code, reply.Body, want)
	}
}

func TestHealthIsServed(t *testing.T) {
	_, conn := start(t, service.Options{UnallocatedStatus: 429})
	got, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if got.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAStatusThatGRPCCannotExpressIsRefused(t *testing.T) {
	if _, err := service.NewServer(t.Context(), service.Options{UnallocatedStatus: http.StatusTeapot}, nil, nil); err == nil {
		t.Error("418 was accepted")
	}
}
