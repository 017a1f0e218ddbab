package auth

import (
	"context"
	"crypto/x509"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Clusters knows agents by their certificates.
type Clusters interface {
	// Identify returns the cluster that a certificate speaks for, or a gRPC status.
	Identify(cert *x509.Certificate, allowLapsed bool) (string, error)
}

// Guard checks the credential of every call before its handler runs. The
// handler checks the namespace.
type Guard struct {
	Tokens   *Tokens
	Clusters Clusters
	// Roles is by full method name. A method that it lacks is refused.
	Roles map[string]Role
}

// Unary is the interceptor for unary calls.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	caller, err := g.admit(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handler(context.WithValue(ctx, callerKey{}, caller), request)
}

// Stream is the interceptor for streams.
func (g *Guard) Stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	caller, err := g.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	guarded := &guardedStream{ServerStream: stream, ctx: context.WithValue(stream.Context(), callerKey{}, caller)}
	if caller.holds(View) {
		guarded.tokens = g.Tokens
	}
	return handler(service, guarded)
}

func (g *Guard) admit(ctx context.Context, method string) (Caller, error) {
	switch role, known := g.Roles[method]; {
	case !known:
		return Caller{}, status.Errorf(codes.PermissionDenied, "no role may call %s", method)
	case role == Anyone:
		return Caller{}, nil
	case role == Agent || role == LapsedAgent:
		cert := Certificate(ctx)
		if cert == nil {
			return Caller{}, status.Error(codes.Unauthenticated, "this needs a cluster's client certificate")
		}
		cluster, err := g.Clusters.Identify(cert, role == LapsedAgent)
		return Caller{Name: cluster, Role: Agent}, err
	default:
		caller, err := bearer(ctx, g.Tokens)
		if err == nil && !caller.holds(role) {
			err = caller.lacks(role)
		}
		return caller, err
	}
}

// Certificate returns the certificate whose key the caller has proved to hold,
// or nil. Nothing about it has been verified.
func Certificate(ctx context.Context) *x509.Certificate {
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
			return info.State.PeerCertificates[0]
		}
	}
	return nil
}

func bearer(ctx context.Context, tokens *Tokens) (Caller, error) {
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		if scheme, secret, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return tokens.Identify(strings.TrimSpace(secret))
		}
	}
	return Caller{}, status.Error(codes.Unauthenticated, `this needs a token, in the header "authorization: Bearer TOKEN"`)
}

// guardedStream checks its token anew for each message that it sends, so that
// a watch does not outlive the token.
type guardedStream struct {
	grpc.ServerStream
	ctx    context.Context
	tokens *Tokens // nil if the caller has no token
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) SendMsg(message any) error {
	if s.tokens != nil {
		if _, err := bearer(s.ctx, s.tokens); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(message)
}
