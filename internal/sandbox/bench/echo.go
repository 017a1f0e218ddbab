package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	echoMethod      = "/regatta.bench.Echo/Echo"
	relayMethod     = "/regatta.bench.Echo/Relay"
	reflectMethod   = "/regatta.bench.Echo/Reflect"
	echoCertificate = "echo.crt"
)

// ServeEcho is a gRPC server over TLS that does nothing but send back an allocation
// request, at once or by way of a stream. It puts its certificate in dir, says where it is
// in log, and serves until ctx ends.
func ServeEcho(ctx context.Context, dir string, log io.Writer) error {
	certificate, err := selfSigned(filepath.Join(dir, echoCertificate))
	if err != nil {
		return fmt.Errorf("make a certificate: %w", err)
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(certificate)),
		// These are the hub's.
		grpc.StaticStreamWindowSize(256<<10), grpc.StaticConnWindowSize(1<<20), grpc.ReadBufferSize(4<<10))
	echo := func(request *hubv1.AllocateRequest) (*hubv1.AllocateRequest, error) { return request, nil }
	streams := &relay{}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "regatta.bench.Echo",
		Methods:     []grpc.MethodDesc{unary("Echo", echo), unary("Relay", streams.serveCall)},
		Streams:     []grpc.StreamDesc{{StreamName: "Reflect", Handler: streams.serveStream, ClientStreams: true, ServerStreams: true}},
	}, nil)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := json.NewEncoder(log).Encode(listening{Address: listener.Addr().String()}); err != nil {
		return err
	}
	return server.Serve(listener)
}

func unary(name string, answer func(*hubv1.AllocateRequest) (*hubv1.AllocateRequest, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := &hubv1.AllocateRequest{}
		if err := decode(request); err != nil {
			return nil, err
		}
		return answer(request)
	}}
}

func selfSigned(path string) (*tls.Certificate, error) {
	certificate, err := tlsfiles.Issue(&x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour),
	}, nil)
	if err != nil {
		return nil, err
	}
	return certificate, os.WriteFile(path, tlsfiles.CertPEM(certificate.Leaf), 0o600)
}
