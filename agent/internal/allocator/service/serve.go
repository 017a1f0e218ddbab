package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/soheilhy/cmux"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/regatta-dev/regatta/agent/internal/allocator"
)

const (
	handshakeTimeout = 10 * time.Second
	idleTimeout      = 2 * time.Minute
	drainTimeout     = 5 * time.Second
	// A matchmaker has one connection, and the allocator's own limits should be the first that it meets.
	maxStreams = allocator.DefaultMaxPatient
)

// Server answers on one port. A TLS client that offers only HTTP/2 is taken for a gRPC
// client and gets gRPC's own transport, which costs a third less for each call than
// net/http does. Any other client gets Web, which serves both.
type Server struct {
	// Web may be adjusted until the server starts.
	Web *http.Server

	listener net.Listener
	tls      *tls.Config
	direct   *grpc.Server
}

// NewServer returns a server that owns listener. With a nil config it serves plaintext.
func NewServer(ctx context.Context, o Options, listener net.Listener, config *tls.Config) (*Server, error) {
	s, err := newService(o)
	if err != nil {
		return nil, err
	}
	handler, err := s.overHTTP(ctx)
	if err != nil {
		return nil, err
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Server{
		Web:      &http.Server{Handler: handler, Protocols: protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams}, TLSConfig: config},
		listener: listener,
		tls:      config,
		direct: s.overGRPC(
			grpc.Creds(credentials.NewTLS(config)),
			grpc.ConnectionTimeout(handshakeTimeout),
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
	stopped := make(chan error, 2)
	web := s.listener
	if s.tls != nil {
		mux := cmux.New(s.listener)
		mux.SetReadTimeout(handshakeTimeout)
		direct := mux.Match(offersOnlyHTTP2)
		web = tls.NewListener(mux.Match(cmux.Any()), s.tls)
		serving.Go(func() { stopped <- s.direct.Serve(direct) })
		// Closing either listener ends this, though a silent client can hold it for handshakeTimeout.
		go mux.Serve() //nolint:errcheck // its end shows as an error of both listeners
	}
	serving.Go(func() { stopped <- s.Web.Serve(web) })
	select {
	case <-ctx.Done():
		return nil
	case err := <-stopped:
		return fmt.Errorf("serve the allocator service: %w", err)
	}
}

func (s *Server) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.direct.Stop)()
	var both sync.WaitGroup
	both.Go(s.direct.GracefulStop)
	both.Go(func() { _ = s.Web.Shutdown(ctx) }) // what is left ends with the process
	both.Wait()
}

// offersOnlyHTTP2 reads the first message of a TLS handshake.
func offersOnlyHTTP2(start io.Reader) (only bool) {
	look := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		only = slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1")
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(eavesdropper{start: start}, look).HandshakeContext(context.Background()) // it is meant to fail
	return only
}

// eavesdropper is a connection that answers nothing.
type eavesdropper struct {
	net.Conn
	start io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.start.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
