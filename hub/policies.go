package hub

import (
	"context"

	"github.com/regatta-dev/regatta/hub/internal/placer"
	"github.com/regatta-dev/regatta/hub/internal/policyapi"
	"github.com/regatta-dev/regatta/hub/internal/server"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// placing is the parts that turn policies into Fleets.
type placing struct {
	placer *placer.Placer
	folder *policyapi.Folder // nil without a policy folder
}

func (p *parts) addPlacement() {
	p.placer = &placer.Placer{
		Etcd: p.store, Policies: p.policies, View: p.view, Enrolled: p.registry.Enrolled,
		Replica: p.address, Hears: p.peers.Hears, Log: p.log,
	}
	if p.cfg.PolicyDir != "" {
		p.folder = &policyapi.Folder{
			Path: p.cfg.PolicyDir, Prune: p.cfg.PolicyPrune, Policies: p.policies, View: p.view, Elected: p.placer.Elected, Log: p.log,
		}
	}
}

func (p *parts) policyService() server.Service {
	return server.Service{
		Desc: &hubv1.PolicyService_ServiceDesc, REST: hubv1.RegisterPolicyServiceHandler, Roles: policyapi.Roles(),
		Impl: p.policyAPI(),
	}
}

func (p *parts) policyAPI() *policyapi.Service {
	return &policyapi.Service{Policies: p.policies, View: p.view, RemoveCluster: p.registry.Remove, Folder: p.folder, Log: p.log}
}

func (p *parts) followFolder(ctx context.Context) {
	if p.folder != nil {
		p.folder.Run(ctx)
	}
}
