package api

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/server"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	defaultJoinTTL = time.Hour
	maxJoinTTL     = 7 * 24 * time.Hour
)

// Tokens returns the API that manages credentials.
func Tokens(t *auth.Tokens, r *registry.Registry, log *slog.Logger) server.Service {
	return server.Service{
		Desc: &hubv1.Tokens_ServiceDesc, Impl: &tokens{tokens: t, registry: r, log: log}, REST: hubv1.RegisterTokensHandler,
		Roles: map[string]auth.Role{
			"CreateToken": auth.Admin, "ListTokens": auth.Admin, "RevokeToken": auth.Admin, "CreateJoinToken": auth.Admin,
		},
	}
}

type tokens struct {
	hubv1.UnimplementedTokensServer

	tokens   *auth.Tokens
	registry *registry.Registry
	log      *slog.Logger
}

func (t *tokens) CreateToken(ctx context.Context, request *hubv1.CreateTokenRequest) (*hubv1.CreateTokenResponse, error) {
	token := auth.Token{
		Role: auth.Role(request.GetRole()), Namespaces: request.GetNamespaces(), Subject: request.GetSubject(),
		Created: time.Now().UTC(),
	}
	if token.Role == auth.Admin && len(token.Namespaces) == 0 {
		token.Namespaces = []string{auth.Everywhere}
	}
	switch ttl := request.GetTtl().AsDuration(); {
	case ttl < 0:
		return nil, status.Error(codes.InvalidArgument, "ttl must not be negative")
	case ttl > 0:
		token.Expires = token.Created.Add(ttl)
	}
	secret, err := t.tokens.Create(ctx, request.GetName(), token)
	if err != nil {
		return nil, err
	}
	auth.Audit(t.log, auth.CallerOf(ctx).Name, "token created",
		"name", request.GetName(), "role", token.Role, "namespaces", token.Namespaces, "subject", token.Subject)
	return &hubv1.CreateTokenResponse{Token: toToken(request.GetName(), token), Secret: secret}, nil
}

func (t *tokens) ListTokens(context.Context, *hubv1.ListTokensRequest) (*hubv1.ListTokensResponse, error) {
	all, response := t.tokens.All(), &hubv1.ListTokensResponse{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		response.Tokens = append(response.Tokens, toToken(name, all[name]))
	}
	return response, nil
}

func (t *tokens) RevokeToken(ctx context.Context, request *hubv1.RevokeTokenRequest) (*hubv1.RevokeTokenResponse, error) {
	token, err := t.tokens.Revoke(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	auth.Audit(t.log, auth.CallerOf(ctx).Name, "token revoked", "name", request.GetName())
	return &hubv1.RevokeTokenResponse{Token: toToken(request.GetName(), token)}, nil
}

func (t *tokens) CreateJoinToken(ctx context.Context, request *hubv1.CreateJoinTokenRequest) (*hubv1.CreateJoinTokenResponse, error) {
	ttl := cmp.Or(request.GetTtl().AsDuration(), defaultJoinTTL)
	if ttl < 0 || ttl > maxJoinTTL {
		return nil, status.Errorf(codes.InvalidArgument, "a join token's ttl must be between 0s and %s", maxJoinTTL)
	}
	expires := time.Now().UTC().Add(ttl)
	secret, err := t.registry.NewJoinToken(ctx, request.GetCluster(), expires)
	if err != nil {
		return nil, err
	}
	auth.Audit(t.log, auth.CallerOf(ctx).Name, "join token created", "cluster", request.GetCluster(), "expires", expires)
	return &hubv1.CreateJoinTokenResponse{Secret: secret, Expires: timestamppb.New(expires)}, nil
}

func toToken(name string, token auth.Token) *hubv1.Token {
	listed := &hubv1.Token{
		Name: name, Role: string(token.Role), Namespaces: token.Namespaces, Subject: token.Subject,
		Created: timestamppb.New(token.Created),
	}
	if !token.Expires.IsZero() {
		listed.Expires = timestamppb.New(token.Expires)
	}
	return listed
}
