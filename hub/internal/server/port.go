package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/regatta-dev/regatta/hub/internal/auth"
)

const handshakeTimeout = 10 * time.Second

// port shares one listener between gRPC's own server and net/http. A client
// that cannot speak HTTP/1.1 is taken for a gRPC client and gets gRPC's server,
// which is much faster than gRPC through net/http. Any other client gets
// net/http, which serves both.
type port struct {
	listener  net.Listener
	tls       func(*tls.ClientHelloInfo) (*tls.Config, error)
	grpc, web *handoff
}

func newPort(listener net.Listener, config func(*tls.ClientHelloInfo) (*tls.Config, error)) *port {
	return &port{listener: listener, tls: config, grpc: newHandoff(listener.Addr()), web: newHandoff(listener.Addr())}
}

// run accepts connections until ctx ends.
func (p *port) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.listener.Close() })()
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	for {
		conn, err := p.listener.Accept()
		switch {
		case err == nil:
			handshakes.Go(func() { p.sort(ctx, conn) })
		case !errors.Is(err, net.ErrClosed):
			time.Sleep(50 * time.Millisecond) // out of file descriptors, most likely
		case ctx.Err() == nil:
			return fmt.Errorf("accept a connection: %w", err)
		default:
			return nil
		}
	}
}

func (p *port) sort(ctx context.Context, raw net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	to := p.web
	conn := tls.Server(raw, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1") {
			to = p.grpc
		}
		config, err := p.tls(hello)
		if err != nil {
			return nil, err
		}
		config.NextProtos = []string{"h2", "http/1.1"}
		config.SessionTicketsDisabled = true // each connection has its own configuration, so none could be resumed
		return config, nil
	}})
	if err := conn.HandshakeContext(ctx); err != nil {
		if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
			fmt.Fprint(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS: use https://\n")
		}
		_ = raw.Close()
		return
	}
	select {
	case to.conns <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
}

// handoff is a listener whose connections were accepted elsewhere.
type handoff struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff(addr net.Addr) *handoff {
	return &handoff{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handoff) Addr() net.Addr { return h.addr }

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

// handshaken tells gRPC of the handshake that the port has done. The only
// connections without TLS are the gateway's, in memory.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return conn, auth.Gateway{}, nil
	}
	info := &auth.Connection{TLSInfo: credentials.TLSInfo{
		State:          secure.ConnectionState(),
		CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity},
	}}
	return &metered{Conn: secure, info: info}, info, nil
}

func (handshaken) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
