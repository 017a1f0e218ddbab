package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/enrol"
	"github.com/regatta-dev/regatta/agent/internal/uplink"
)

// hubConfig says how the cluster joins a hub.
type hubConfig struct {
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

func (a *agent) addUplink(ctx context.Context) (err error) {
	cfg := a.cfg.Hub
	if len(cfg.Addresses) == 0 {
		if cfg.JoinTokenFile+cfg.TLSDir+cfg.CAFile != "" || len(cfg.PingEndpoints) > 0 {
			return errors.New("--join-token-file, --hub-tls-dir, --hub-ca-file and --ping-endpoint need --hub")
		}
		return nil
	}
	a.enroller, err = enrol.New(enrol.Options{
		Cluster: a.cfg.ClusterName, JoinTokenFile: cfg.JoinTokenFile, Given: enrol.Given{Dir: cfg.TLSDir, CAFile: cfg.CAFile},
		Kube: a.direct, Secret: client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName + "-hub"}, Log: a.log,
	})
	if err != nil {
		return err
	}
	fleets, err := uplink.FollowFleets(ctx, a.census, a.nodesCounted, a.mgr.GetCache())
	if err != nil {
		return err
	}
	a.hub = &uplink.Client{}
	a.link, err = uplink.New(uplink.Options{
		Hubs: cfg.Addresses, PingEndpoints: cfg.PingEndpoints, Version: a.cfg.Version,
		Enroller: a.enroller, Client: a.hub, Probe: a.probeAPIServer, Fleets: fleets,
		Calls:      a.hubCalls(),
		Placements: a.placements, Demand: a.demand.SetRemote, Log: a.log,
	})
	if err != nil {
		return err
	}
	return a.mgr.Add(a.link)
}

// probeAPIServer reads the agent's own Service, which is small and holds no secret. Any answer from storage will do.
func (a *agent) probeAPIServer(ctx context.Context) error {
	service := client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName}
	return client.IgnoreNotFound(a.direct.Get(ctx, service, &corev1.Service{}))
}
