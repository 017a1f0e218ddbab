package hub

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/regatta-dev/regatta/hub/internal/api"
	"github.com/regatta-dev/regatta/hub/internal/placer"
	"github.com/regatta-dev/regatta/hub/internal/server"
)

// services lists the APIs. Their watches end with ctx.
func (p *parts) services(ctx context.Context) []server.Service {
	uplink := &api.Uplink{Registry: p.registry, Links: p.links, Router: p.router, Namespaces: p.cfg.AgentNamespaces, Log: p.log}
	return []server.Service{
		uplink.Service(),
		api.Allocator(p.router),
		api.AgonesAllocator(p.router),
		api.Views(p.view, p.policies, ctx.Done()),
		api.Tokens(p.tokens, p.registry, p.log),
		p.policyService(),
		api.Authority(p.keys.authority, p.registry, p.store),
		api.Backups(p.backups, p.keys.authority, p.log),
		api.Status(p.store, p.policies),
		p.peers.Service(p.registry.Revoked),
		p.pageService(ctx.Done()),
		p.talliesService(),
	}
}

// loops lists what runs in the background, each until its context ends.
func (p *parts) loops() []func(context.Context) {
	return []func(context.Context){
		func(ctx context.Context) { p.keys.follow(ctx, p.log) },
		p.announceAuthority,
		p.tokens.Run,
		p.registry.Run,
		p.archive.Run,
		p.policies.Run,
		p.router.Run,
		p.allocations.Run,
		p.etcdHealth.Run,
		p.followFolder,
		p.followPeers,
		p.onceCaughtUp(p.placer.Run),
		(&placer.Dispatcher{Policies: p.policies, View: p.view, Links: p.links, Elected: p.placer.Elected, Log: p.log}).Run,
	}
}

// collectors lists the metrics that client_golang keeps.
func (p *parts) collectors() []prometheus.Collector {
	return []prometheus.Collector{
		p.store.EmbeddedPuts(),
		p.router.DecisionTimes(),
		p.expiries(),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	}
}
