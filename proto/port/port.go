// Package port shares one TLS port between gRPC's own server and net/http, as the
// hub and the agent's allocator both do.
package port

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

const handshakeTimeout = 10 * time.Second

// Port sorts connections by their handshake. A client that cannot speak HTTP/1.1 is taken
// for a gRPC client and gets gRPC's server, which is much faster than gRPC through
// net/http. Any other client gets net/http, which should serve both.
type Port struct {
	listener  net.Listener
	tls       func(*tls.ClientHelloInfo) (*tls.Config, error)
	grpc, web *handoff
}

// New returns a port that owns listener. Each call of config must return a value of its own.
func New(listener net.Listener, config func(*tls.ClientHelloInfo) (*tls.Config, error)) *Port {
	return &Port{listener: listener, tls: config, grpc: newHandoff(listener.Addr()), web: newHandoff(listener.Addr())}
}

// GRPC yields the connections of gRPC clients, each a *tls.Conn that has shaken hands.
// Once it is closed, they go to Web.
func (p *Port) GRPC() net.Listener { return p.grpc }

// Web yields all other connections, likewise.
func (p *Port) Web() net.Listener { return p.web }

// Run accepts connections until ctx ends.
func (p *Port) Run(ctx context.Context) error {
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

func (p *Port) sort(ctx context.Context, raw net.Conn) {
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
	if !to.offer(ctx, conn) && !p.web.offer(ctx, conn) {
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

// offer reports whether the listener's server took the connection.
func (h *handoff) offer(ctx context.Context, conn net.Conn) bool {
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
