package port_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/regatta-dev/regatta/internal/port"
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
				response := must(transport.RoundTrip(request))
				if got, want := string(must(io.ReadAll(response.Body))), fmt.Sprint("HTTP/2.0 ", size, " true"); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				_ = response.Body.Close()
			}
		})
	}
	callers.Wait()
}
