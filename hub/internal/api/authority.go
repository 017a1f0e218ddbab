package api

import (
	"context"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/rotation"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Authority returns the API that reports on the CA.
func Authority(a *textfile.Followed[pki.Authority], r *registry.Registry, etcd *store.Store) server.Service {
	return server.Service{
		Desc: &hubv1.Authority_ServiceDesc, Impl: &authority{authority: a, registry: r, etcd: etcd}, REST: hubv1.RegisterAuthorityHandler,
		Roles: map[string]auth.Role{"GetTrustBundle": auth.View, "GetRotation": auth.Admin},
	}
}

type authority struct {
	hubv1.UnimplementedAuthorityServer

	authority *textfile.Followed[pki.Authority]
	registry  *registry.Registry
	etcd      *store.Store
}

func (a *authority) GetTrustBundle(context.Context, *hubv1.GetTrustBundleRequest) (*hubv1.TrustBundle, error) {
	return &hubv1.TrustBundle{Pem: string(a.authority.Get().PEM())}, nil
}

func (a *authority) GetRotation(ctx context.Context, _ *hubv1.GetRotationRequest) (*hubv1.Rotation, error) {
	report, err := rotation.Report(ctx, a.etcd, a.authority.Get(), a.registry.Certificates())
	if err != nil {
		return nil, store.Unavailable("list the replicas", err)
	}
	return report, nil
}
