// Package port shares one TLS port between gRPC's own server and net/http, as the
// hub and the agent's allocator both do.
package port

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

const handshakeTimeout = 10 * time.Second

// Port routes connections. A client that speaks only HTTP/2, and begins with a gRPC call,
// gets gRPC's server, which is much faster than gRPC through net/http. Any other client
// gets net/http, which should serve both.
type Port struct {
	listener  net.Listener
	tls       func(*tls.ClientHelloInfo) (*tls.Config, error)
	grpc, web *handoff
}

// New returns a port that owns listener. Each call of config must return a value of its own.
func New(listener net.Listener, config func(*tls.ClientHelloInfo) (*tls.Config, error)) *Port {
	return &Port{listener: listener, tls: config, grpc: newHandoff(listener.Addr()), web: newHandoff(listener.Addr())}
}

// GRPC yields the connections of gRPC clients, each a *Conn. Once it is closed, they go to ServeWeb.
func (p *Port) GRPC() net.Listener { return p.grpc }

type stateKey struct{}

// ServeWeb serves all other connections, as server.Serve does. It sets the server's Protocols
// and ConnContext: net/http takes a *Conn for HTTP/2 without TLS, so Request.TLS is set here.
func (p *Port) ServeWeb(server *http.Server) error {
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if greeted, ok := conn.(*Conn); ok {
			return context.WithValue(ctx, stateKey{}, &greeted.State)
		}
		return ctx
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if state, ok := r.Context().Value(stateKey{}).(*tls.ConnectionState); ok {
			r = r.WithContext(r.Context())
			r.TLS = state
		}
		next.ServeHTTP(w, r)
	})
	return server.Serve(p.web)
}

// Run accepts connections until ctx ends.
func (p *Port) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.listener.Close() })()
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	for {
		conn, err := p.listener.Accept()
		switch {
		case err == nil:
			handshakes.Go(func() { p.route(ctx, conn) })
		case !errors.Is(err, net.ErrClosed):
			wait.Sleep(ctx, 50*time.Millisecond) // out of file descriptors, most likely
		case ctx.Err() == nil:
			return fmt.Errorf("accept a connection: %w", err)
		default:
			return nil
		}
	}
}

// route completes the handshake, and hands the connection to one of the two servers.
func (p *Port) route(ctx context.Context, raw net.Conn) {
	secure, onlyHTTP2, err := p.handshake(ctx, raw)
	conn, to := net.Conn(secure), p.web
	if err == nil && onlyHTTP2 {
		var rest bool
		if conn, rest, err = greet(ctx, secure); !rest {
			to = p.grpc
		}
	}
	if err != nil || !to.deliver(ctx, conn) && !p.web.deliver(ctx, conn) {
		_ = raw.Close()
	}
}

func (p *Port) handshake(ctx context.Context, raw net.Conn) (conn *tls.Conn, onlyHTTP2 bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn = tls.Server(raw, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		onlyHTTP2 = slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1")
		config, err := p.tls(hello)
		if err != nil {
			return nil, err
		}
		config.NextProtos = []string{"h2", "http/1.1"}
		config.SessionTicketsDisabled = true // each connection has its own configuration, so none could be resumed
		return config, nil
	}})
	err = conn.HandshakeContext(ctx)
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		fmt.Fprint(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS: use https://\n")
	}
	return conn, onlyHTTP2, err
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

// deliver reports whether the listener's server took the connection.
func (h *handoff) deliver(ctx context.Context, conn net.Conn) bool {
	select {
	case h.conns <- conn:
		return true
	case <-h.closed:
	case <-ctx.Done():
	}
	return false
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
