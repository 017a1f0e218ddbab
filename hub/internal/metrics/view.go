// Package metrics exports the hub's view and its allocations to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/regatta-dev/regatta/hub/internal/view"
)

// viewCollector reads the view at each scrape, so no series outlives its subject.
type viewCollector struct {
	view                          *view.View
	up, servers, min, max, buffer *prometheus.Desc
}

// View returns the collector of every cluster's counts.
func View(v *view.View) prometheus.Collector {
	fleet := []string{"clustername", "namespace", "fleet_name"}
	return &viewCollector{
		view:    v,
		up:      prometheus.NewDesc("regatta_cluster_up", "1 while the cluster's agent is reporting, else 0.", fleet[:1], nil),
		servers: prometheus.NewDesc("regatta_gameservers", "Game servers in each state.", []string{"clustername", "namespace", "fleet_name", "status"}, nil),
		min:     prometheus.NewDesc("regatta_fas_min", "The least size that the fleet's autoscaler allows.", fleet, nil),
		max:     prometheus.NewDesc("regatta_fas_max", "The greatest size that the fleet's autoscaler allows.", fleet, nil),
		buffer:  prometheus.NewDesc("regatta_fas_buffer", "The spare servers that the fleet's autoscaler keeps.", fleet, nil),
	}
}

func (c *viewCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.up, c.servers, c.min, c.max, c.buffer} {
		descs <- desc
	}
}

func (c *viewCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int32, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, cluster := range c.view.Snapshot() {
		if !cluster.Up {
			gauge(c.up, 0, cluster.Name) // its counts are withdrawn, not frozen
			continue
		}
		gauge(c.up, 1, cluster.Name)
		for key, fleet := range cluster.Fleets {
			for _, state := range view.States(fleet.GetCounts()) {
				gauge(c.servers, *state.Count, cluster.Name, key.Namespace, key.Name, state.State)
			}
			if scaler := fleet.GetAutoscaler(); scaler != nil {
				gauge(c.min, scaler.GetMin(), cluster.Name, key.Namespace, key.Name)
				gauge(c.max, scaler.GetMax(), cluster.Name, key.Namespace, key.Name)
				gauge(c.buffer, scaler.GetBuffer(), cluster.Name, key.Namespace, key.Name)
			}
		}
	}
}
