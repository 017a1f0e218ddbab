package agent

import (
	"context"

	"github.com/regatta-dev/regatta/agent/internal/metrics"
)

func (a *agent) addMetrics(ctx context.Context) error {
	exporter, err := metrics.NewExporter(ctx, metrics.Options{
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
	a.plain.Handle("GET /metrics", exporter.Handler())
	return a.mgr.Add(exporter)
}

func (a *agent) clusterName(ctx context.Context) (string, error) {
	if a.enroller == nil {
		return a.cfg.ClusterName, nil
	}
	return a.enroller.Cluster(ctx)
}
