// Package agent runs Regatta in one Kubernetes cluster: the controllers,
// admission, allocation, the sidecars' backend and the link to the hub.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/admission"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/allocator/multicluster"
	"github.com/regatta-dev/regatta/agent/internal/budget"
	"github.com/regatta-dev/regatta/agent/internal/certs"
	"github.com/regatta-dev/regatta/agent/internal/demand"
	"github.com/regatta-dev/regatta/agent/internal/election"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/forward"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/metrics"
	"github.com/regatta-dev/regatta/agent/internal/placement"
	"github.com/regatta-dev/regatta/agent/internal/ports"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/agent/internal/sidecars"
	"github.com/regatta-dev/regatta/agent/internal/uplink"
	"github.com/regatta-dev/regatta/observability/tracing"
)

// agent holds the parts that other parts are built from.
type agent struct {
	cfg    Config
	log    *slog.Logger
	tracer *tracing.Tracer
	limits admission.Limits

	mgr      *splitManager
	election *election.Election
	// stopping is set once the agent has been told to stop.
	stopping atomic.Bool
	// direct reads past the cache, and works before the manager has started.
	direct   client.Client
	store    *servers.Store
	events   *events.Sink
	certs    certs.Source
	key      sidecars.Key
	launcher *gameserver.Launcher
	demand   demand.Demand
	meters   metrics.Meters

	placements *placement.Controller

	allocator *allocator.Allocator
	router    *multicluster.Router
	forwarder *forward.Forwarder
	link      *uplink.Link // nil without a hub

	// api is served to the API server over TLS; plain to anyone in the cluster.
	api, plain *http.ServeMux
}

// Run runs an agent until ctx ends. It returns an error if it loses leadership,
// so that a fresh process takes its place.
func Run(ctx context.Context, cfg Config, log *slog.Logger) error {
	if err := cfg.validatePlaintext(); err != nil {
		return err
	}
	ranges, err := ports.ParseRanges(ports.Range{Min: cfg.MinPort, Max: cfg.MaxPort}, cfg.PortRanges)
	if err != nil {
		return err
	}
	tracer, err := tracing.FromEnvironment(ctx, tracing.Service{Name: "regatta-agent", Instance: cfg.ReplicaName}, log)
	if err != nil {
		return err
	}
	defer tracer.Close()
	a := &agent{
		cfg:    cfg,
		log:    log,
		tracer: tracer,
		limits: admission.Limits{PortRanges: ranges, MaxListItems: cfg.MaxListItems},
		meters: metrics.NewMeters(),
		api:    http.NewServeMux(),
		plain:  http.NewServeMux(),
	}
	// Each part may use those above it.
	for _, part := range []struct {
		name string
		add  func(context.Context) error
	}{
		{"the connection to Kubernetes", a.addManager},
		{"sole control of the cluster", a.refuseAgones},
		{"certificates and keys", a.addCredentials},
		{"admission", a.addAdmission},
		{"game servers", a.addGameServers},

		{"allocation", a.addAllocation},
		{"the allocator service", a.addAllocatorService},
		{"the ping service", a.addPing},

		// Sidecars.
		{"the sidecars' backend", a.addSidecars},

		{"fleets", a.addFleets},

		{"placement", a.addPlacement},

		{"the link to the hub", a.addUplink},

		{"metrics", a.addMetrics},
		{"listeners", a.addListeners},
	} {
		if err := part.add(ctx); err != nil {
			return fmt.Errorf("set up %s: %w", part.name, err)
		}
	}
	if err := a.run(ctx); err != nil {
		return fmt.Errorf("run the agent: %w", err)
	}
	return nil
}

func (a *agent) addCredentials(ctx context.Context) (err error) {
	if a.cfg.TLSDir != "" {
		a.certs, err = certs.LoadFolder(a.cfg.TLSDir, a.log)
	} else {
		secret := client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName + "-ca"}
		a.certs, err = certs.LoadIssuer(ctx, a.direct, secret, []string{a.cfg.serviceHost()})
	}
	if err != nil {
		return err
	}
	if a.key, err = sidecars.LoadKey(ctx, a.direct, client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName + "-ticket-key"}); err != nil {
		return err
	}
	publisher := &certs.Publisher{Client: a.direct, Source: a.certs, Name: a.cfg.ServiceName, Log: a.log}
	if err := publisher.Publish(ctx); err != nil {
		return err
	}
	return a.mgr.Add(publisher)
}

func (a *agent) addAdmission(context.Context) error {
	admission.Webhooks{Limits: a.limits, Version: a.cfg.Version}.Register(a.api)
	return nil
}

func (a *agent) addGameServers(ctx context.Context) error {
	sidecar, err := a.describeSidecar(ctx)
	if err != nil {
		return err
	}
	pool := ports.NewPool(a.limits.PortRanges, rand.IntN)
	a.store.Subscribe(pool.Observe)
	a.launcher = &gameserver.Launcher{Store: a.store, Ports: pool, Version: a.cfg.Version}
	if err := budget.Add(a.mgr, a.store); err != nil {
		return err
	}
	return gameserver.Add(ctx, a.mgr, gameserver.Options{
		Store:       a.store,
		Ports:       pool,
		Events:      a.events.Recorder("gameserver-controller"),
		Sidecar:     sidecar,
		DrainTaints: a.cfg.DrainTaints,
	})
}
