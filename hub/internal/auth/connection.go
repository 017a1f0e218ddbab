package auth

import (
	"context"
	"crypto/x509"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// ChainHeader carries a REST caller's certificates, in DER, through the
// gateway. It is believed on the gateway's own connection only.
const ChainHeader = "x-regatta-chain-bin"

// Connection is the AuthInfo of a gRPC connection from outside.
type Connection struct {
	credentials.TLSInfo

	known   atomic.Bool
	replica atomic.Pointer[string]
}

// Known reports whether any call on the connection has had a valid credential.
func (c *Connection) Known() bool { return c.known.Load() }

// Gateway is the AuthInfo of the REST gateway's connection, which is in memory.
type Gateway struct{}

// AuthType implements credentials.AuthInfo.
func (Gateway) AuthType() string { return "gateway" }

// Chain returns the certificates that the caller showed, or nil. It has proved
// to hold the key of the first; nothing else about them has been verified.
func Chain(ctx context.Context) []*x509.Certificate {
	switch info := authInfo(ctx).(type) {
	case *Connection:
		return info.State.PeerCertificates
	case credentials.TLSInfo: // gRPC through net/http
		return info.State.PeerCertificates
	case Gateway:
		if values := metadata.ValueFromIncomingContext(ctx, ChainHeader); len(values) == 1 {
			chain, _ := x509.ParseCertificates([]byte(values[0])) // they were parsed in the handshake
			return chain
		}
	}
	return nil
}

// Certificate returns the first of the Chain, or nil.
func Certificate(ctx context.Context) *x509.Certificate {
	if chain := Chain(ctx); len(chain) > 0 {
		return chain[0]
	}
	return nil
}

func authInfo(ctx context.Context) credentials.AuthInfo {
	if p, ok := peer.FromContext(ctx); ok {
		return p.AuthInfo
	}
	return nil
}
