package agent

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/uplink"
)

// HubConfig says how the cluster joins a hub.
type HubConfig struct {
	// Addresses are those of the hub's replicas, each as HOST:PORT. With none,
	// the cluster stands alone.
	Addresses []string
	// JoinTokenFile holds a join token. It is needed until the cluster has joined.
	JoinTokenFile string
	// TLSDir holds a tls.crt and tls.key for the cluster, in place of those that the hub
	// would issue. CAFile then holds the hub's CA.
	TLSDir, CAFile string
	// PingEndpoints are the public URLs of the cluster's ping service.
	PingEndpoints []string
}

func (a *agent) addUplink(ctx context.Context) error {
	cfg := a.cfg.Hub
	if len(cfg.Addresses) == 0 {
		if cfg.JoinTokenFile+cfg.TLSDir+cfg.CAFile != "" || len(cfg.PingEndpoints) > 0 {
			return errors.New("--join-token-file, --hub-tls-dir, --hub-ca-file and --ping-endpoint need --hub")
		}
		return nil
	}
	tally, err := uplink.FollowCluster(ctx, a.store, a.mgr.GetCache(), a.cfg.DrainTaints)
	if err != nil {
		return err
	}
	link, err := uplink.New(uplink.Options{
		Hubs: cfg.Addresses, Cluster: a.cfg.ClusterName, JoinTokenFile: cfg.JoinTokenFile, PingEndpoints: cfg.PingEndpoints, Version: a.cfg.Version,
		Given: uplink.Given{Dir: cfg.TLSDir, CAFile: cfg.CAFile},
		Kube:  a.direct, Secret: client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName + "-hub"},
		Tally: tally, Allocator: a.allocator, Timed: a.meters.Fleets.Timed(a.allocator),
		Placements: a.placements, Demand: a.demand.SetRemote, Tracer: a.tracer, Log: a.log,
	})
	if err != nil {
		return err
	}
	a.link, a.router.Hub = link, link
	return a.mgr.Add(link)
}
