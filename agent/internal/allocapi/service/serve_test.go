package service_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocapi/service"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// observed allocates once its function has returned.
type observed func(context.Context)

func (o observed) Allocate(ctx context.Context, _ alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	o(ctx)
	return allocationv1.GameServerAllocationStatus{GameServerName: "a"}, nil
}

func bothEnds(t *testing.T) (server, client *tls.Config) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}, &tls.Config{RootCAs: roots}
}

func TestOnePortServesEveryKindOfClient(t *testing.T) {
	serverTLS, clientTLS := bothEnds(t)
	throughWeb := make(chan bool, 1)
	server, address, _ := serve(t, service.Options{UnallocatedStatus: http.StatusTooManyRequests, Allocator: observed(func(ctx context.Context) {
		throughWeb <- ctx.Value(http.ServerContextKey) != nil
	})}, serverTLS)

	for offered, wantWeb := range map[string]bool{"h2": false, "grpc-exp h2": false, "h2 http/1.1": true} {
		config := clientTLS.Clone()
		config.NextProtos = strings.Fields(offered)
		client := allocationpb.NewAllocationServiceClient(dial(t, address, credentials.NewTLS(config)))
		if _, err := client.Allocate(t.Context(), &allocationpb.AllocationRequest{}); err != nil {
			t.Fatalf("gRPC that offers %s: %v", offered, err)
		}
		if got := <-throughWeb; got != wantWeb {
			t.Errorf("gRPC that offers %s went through net/http: %t", offered, got)
		}
	}
	for _, version := range []int{1, 2} {
		transport := &http.Transport{TLSClientConfig: clientTLS.Clone(), ForceAttemptHTTP2: version == 2}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+address+"/gameserverallocation", strings.NewReader(`{}`))
		if err != nil {
			t.Fatal(err)
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatalf("REST over HTTP/%d: %v", version, err)
		}
		reply.Body.Close()
		transport.CloseIdleConnections()
		if reply.StatusCode != http.StatusOK || reply.ProtoMajor != version {
			t.Fatalf("REST over HTTP/%d got %s over %s", version, reply.Status, reply.Proto)
		}
		<-throughWeb
	}

	server.Shed()
	client := allocationpb.NewAllocationServiceClient(dial(t, address, credentials.NewTLS(clientTLS)))
	if _, err := client.Allocate(t.Context(), &allocationpb.AllocationRequest{}); err != nil || !<-throughWeb {
		t.Errorf("a gRPC client that came after the others were shed got %v, or not net/http", err)
	}
}

func TestAStopLetsACallFinish(t *testing.T) {
	serverTLS, clientTLS := bothEnds(t)
	arrived, proceed := make(chan struct{}), make(chan struct{})
	_, address, stop := serve(t, service.Options{UnallocatedStatus: http.StatusTooManyRequests, Allocator: observed(func(context.Context) {
		close(arrived)
		<-proceed
	})}, serverTLS)
	conn := dial(t, address, credentials.NewTLS(clientTLS))
	go func() {
		<-arrived
		go stop()
		conn.WaitForStateChange(t.Context(), connectivity.Ready) // it has been told to go elsewhere
		close(proceed)
	}()
	if reply, err := allocationpb.NewAllocationServiceClient(conn).Allocate(t.Context(), &allocationpb.AllocationRequest{}); reply.GetGameServerName() != "a" {
		t.Errorf("Allocate() = %v, %v, want the server", reply, err)
	}
}
