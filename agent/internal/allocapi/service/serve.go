package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/port"
)

const (
	idleTimeout  = 2 * time.Minute
	drainTimeout = 5 * time.Second
	// A matchmaker has one connection, and the allocator's own limits should be the first that it meets.
	maxStreams = allocator.DefaultMaxWaiting
)

// Server answers on one port. With TLS, clients that speak only HTTP/2 and begin with gRPC get its own server.
type Server struct {
	// Web serves all other clients, gRPC and REST. It may be adjusted until the server starts.
	Web *http.Server

	listener net.Listener
	tls      *tls.Config
	direct   *grpc.Server
}

// NewServer returns a server that owns listener. With a nil config it serves plaintext.
func NewServer(ctx context.Context, o Options, listener net.Listener, config *tls.Config) (*Server, error) {
	unallocated, err := codeForHTTP(o.UnallocatedStatus)
	if err != nil {
		return nil, err
	}
	s := &service{Options: o, unallocated: unallocated}
	handler, err := s.overHTTP(ctx)
	if err != nil {
		return nil, err
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Server{
		Web:      &http.Server{Handler: handler, Protocols: protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams}},
		listener: listener,
		tls:      config,
		direct: s.overGRPC(
			grpc.Creds(handshaken{credentials.NewTLS(nil)}),
			grpc.ConnectionTimeout(drainTimeout), // a stop waits for connections that have yet to greet
			grpc.MaxConcurrentStreams(maxStreams),
			grpc.MaxHeaderListSize(http.DefaultMaxHeaderBytes),
			grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		),
	}, nil
}

// NeedLeaderElection is false: a follower forwards.
func (*Server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends, and then lets the calls in progress finish, for a few seconds.
func (s *Server) Start(ctx context.Context) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer s.drain(ctx)
	failed := make(chan error, 2)
	if s.tls == nil {
		serving.Go(func() { failed <- s.Web.Serve(s.listener) })
	} else {
		shared := port.New(s.listener, func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.tls.Clone(), nil })
		serving.Go(func() { failed <- shared.ServeWeb(s.Web) })
		serving.Go(func() { _ = s.direct.Serve(shared.GRPC()) }) // it ends only by being stopped
		serving.Go(func() { failed <- shared.Run(ctx) })
	}
	select {
	case <-ctx.Done():
	case err := <-failed:
		if ctx.Err() == nil {
			return fmt.Errorf("serve the allocator service: %w", err)
		}
	}
	return nil
}

// Shed tells the clients of gRPC's own server to connect anew, and returns
// once their calls are answered. Those that come back get Web.
func (s *Server) Shed() { s.direct.GracefulStop() }

func (s *Server) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.direct.Stop)()
	_ = s.Web.Shutdown(ctx) // what is left ends with the process
	s.Shed()
}

// handshaken tells gRPC of the handshake that the port has done.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return conn, credentials.TLSInfo{State: conn.(*port.Conn).State}, nil
}
