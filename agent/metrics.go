package agent

import (
	"context"

	agentmetrics "github.com/regatta-dev/regatta/agent/internal/metrics"
	"github.com/regatta-dev/regatta/internal/metrics"
)

func (a *agent) addMetrics(ctx context.Context) error {
	exporter, err := agentmetrics.NewExporter(ctx, agentmetrics.Options{
		Meters:      a.meters,
		Store:       a.store,
		Cache:       a.mgr.GetCache(),
		Leading:     func() bool { return a.allocator.Check() == nil },
		Cluster:     a.clusterName,
		Certificate: a.certs.Certificate,
		Log:         a.log,
	})
	if err != nil {
		return err
	}
	a.plain.Handle("GET /metrics", metrics.NewHandler(exporter.Write))
	return a.mgr.Add(exporter)
}

func (a *agent) clusterName(ctx context.Context) (string, error) {
	if a.link == nil {
		return a.cfg.ClusterName, nil
	}
	return a.link.Cluster(ctx)
}
