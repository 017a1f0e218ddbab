package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	echoMethod      = "/regatta.bench.Echo/Echo"
	relayMethod     = "/regatta.bench.Echo/Relay"
	reflectMethod   = "/regatta.bench.Echo/Reflect"
	echoCertificate = "echo.crt"
)

// serveEcho is a gRPC server over TLS that does nothing but send back an allocation
// request, at once or by way of a stream. It puts its certificate in dir, says where it is
// in log, and serves until ctx ends.
func serveEcho(ctx context.Context, dir string, log io.Writer) error {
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

// relay is a hub that does nothing: it passes each call down a stream drawn at random,
// and returns what comes back. Its rate is the most that gRPC and the kernel leave to a real one.
type relay struct {
	mu      sync.RWMutex
	streams []*relayStream
}

// relayStream is answered in the order in which it is sent to.
type relayStream struct {
	grpc.ServerStream

	sending sync.Mutex
	waiting chan chan *hubv1.AllocateRequest
}

func (r *relay) serveStream(_ any, stream grpc.ServerStream) error {
	s := &relayStream{ServerStream: stream, waiting: make(chan chan *hubv1.AllocateRequest, mostCallers)}
	s.sending.Lock()
	r.mu.Lock()
	r.streams = append(r.streams, s)
	r.mu.Unlock()
	err := s.SendHeader(nil)
	s.sending.Unlock()
	for err == nil {
		reply := &hubv1.AllocateRequest{}
		if err = s.RecvMsg(reply); err == nil {
			<-s.waiting <- reply
		}
	}
	return err
}

func (r *relay) serveCall(request *hubv1.AllocateRequest) (*hubv1.AllocateRequest, error) {
	r.mu.RLock()
	streams := r.streams
	r.mu.RUnlock()
	if len(streams) == 0 {
		return nil, status.Error(codes.Unavailable, "there is no stream to relay to")
	}
	return streams[rand.N(len(streams))].ask(request)
}

func (s *relayStream) ask(request *hubv1.AllocateRequest) (*hubv1.AllocateRequest, error) {
	answer := make(chan *hubv1.AllocateRequest, 1)
	s.sending.Lock()
	s.waiting <- answer
	err := s.SendMsg(request)
	s.sending.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case reply := <-answer:
		return reply, nil
	case <-s.Context().Done():
		return nil, status.Error(codes.Unavailable, "the stream has ended")
	}
}

// reflectors are the far ends of a relay's streams. Each has a connection of its
// own, set up like an agent's, and sends back what it gets.
type reflectors struct {
	conns   []*grpc.ClientConn
	running sync.WaitGroup
}

// add returns once the relay has one more stream.
func (r *reflectors) add(ctx context.Context, address, caFile string) error {
	conn, err := dial(address, caFile, grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20))
	if err != nil {
		return err
	}
	r.conns = append(r.conns, conn)
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, reflectMethod)
	if err == nil {
		_, err = stream.Header()
	}
	if err != nil {
		return fmt.Errorf("open a stream to the relay: %w", err)
	}
	r.running.Go(func() {
		for {
			// A stream that breaks fails the calls that are relayed to it.
			if message := (&hubv1.AllocateRequest{}); stream.RecvMsg(message) != nil || stream.SendMsg(message) != nil {
				return
			}
		}
	})
	return nil
}

func (r *reflectors) close() {
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.running.Wait()
}
