package port_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/client-go/util/cert"

	"github.com/regatta-dev/regatta/internal/port"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRESTIsServedToAClientThatOffersOnlyHTTP2(t *testing.T) {
	certificate, key, _ := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil) // the next line checks them
	pair := must(tls.X509KeyPair(certificate, key))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	shared := port.New(listener, func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if len(hello.SupportedProtos) != 1 {
			t.Errorf("the client offers %v", hello.SupportedProtos)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}, nil
	})
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, " ", must(io.Copy(io.Discard, r.Body)), " ", r.TLS.PeerCertificates[0].Equal(pair.Leaf))
	})}
	go func() { _ = shared.Run(t.Context()) }()
	go func() { _ = shared.ServeWeb(web) }()
	defer web.Close()

	transport := &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair}},
		Protocols:       new(http.Protocols), MaxConnsPerHost: 1,
	}
	transport.Protocols.SetHTTP2(true)
	defer transport.CloseIdleConnections()
	// The first requests are all under way while the port sorts, and are larger than its window.
	const size = 300_000
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 2 {
				request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+listener.Addr().String(), strings.NewReader(strings.Repeat("x", size))))
				response := must(transport.RoundTrip(request)) //nolint:bodyclose // the linter cannot see through must
				if got, want := string(must(io.ReadAll(response.Body))), fmt.Sprint("HTTP/2.0 ", size, " true"); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				_ = response.Body.Close()
			}
		})
	}
	callers.Wait()
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachClientReachesItsServer(t *testing.T) {
	pair := must(tlsfiles.Issue(&x509.Certificate{}, nil))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	address, trusting := listener.Addr().String(), &tls.Config{InsecureSkipVerify: true}
	shared := port.New(listener, func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*pair}}, nil
	})
	// The two gRPC servers differ in the one service that each calls healthy.
	grpcServer := func(name string) *grpc.Server {
		server, statuses := grpc.NewServer(), health.NewServer()
		statuses.SetServingStatus(name, healthpb.HealthCheckResponse_SERVING)
		healthpb.RegisterHealthServer(server, statuses)
		return server
	}
	direct, routes := grpcServer("direct"), http.NewServeMux()
	routes.Handle("POST /", grpcServer("web"))
	routes.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	web := &http.Server{Handler: routes}
	go func() { _ = shared.Run(t.Context()) }()
	go func() { _ = direct.Serve(shared.GRPC()) }()
	go func() { _ = shared.ServeWeb(web) }()
	defer web.Close()
	defer direct.Stop()

	get := func(scheme string, http2 bool) string {
		transport := &http.Transport{TLSClientConfig: trusting.Clone(), ForceAttemptHTTP2: http2}
		defer transport.CloseIdleConnections()
		response := must(transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+address, nil)))) //nolint:bodyclose // closed on the next line
		defer response.Body.Close()
		line, _ := bufio.NewReader(response.Body).ReadString('\n') // the comparison shows a failure
		return line
	}
	for want, got := range map[string]string{
		"HTTP/1.1":                             get("https://", false),
		"HTTP/2.0":                             get("https://", true),
		"This port speaks TLS: use https://\n": get("http://", false),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	reaches := func(server string) {
		conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(trusting))))
		defer conn.Close()
		if _, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: server}); err != nil {
			t.Errorf("a gRPC client did not reach the %s server: %v", server, err)
		}
	}
	reaches("direct")
	direct.Stop()
	reaches("web")
}
