package hub

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	hubmetrics "github.com/regatta-dev/regatta/hub/internal/metrics"
	"github.com/regatta-dev/regatta/hub/internal/placer"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/metrics"
)

// metrics returns what /metrics and /federate show.
func (p *parts) metrics() *metrics.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(p.collectors()...)
	return metrics.NewHandler(
		func(page *metrics.Page) { hubmetrics.World(page, placer.Observe(p.policies, p.view)) },
		p.allocations.Write,
		p.etcdHealth.Write,
		p.writeStore,
		p.writeReplica,
		p.writePeers,
		metrics.Gathered(registry),
	)
}

func (p *parts) writeStore(page *metrics.Page) {
	health := p.store.Health()
	page.Gauge(metrics.Family{Name: "regatta_etcd_full", Help: "1 while etcd refuses writes for lack of room."})
	page.Flag(health.State == store.Full)
	page.Gauge(metrics.Family{
		Name: "regatta_etcd_size_bytes",
		Help: "The size of the database of the etcd member in use; 0 if it does not say.",
	})
	page.Sample(float64(health.Size))
	page.Gauge(metrics.Family{Name: "regatta_etcd_quota_bytes", Help: "The size at which that member is full; 0 if it does not say."})
	page.Sample(float64(health.Quota))
	page.Gauge(metrics.Family{
		Name: "regatta_etcd_emptied",
		Help: "1 from when etcd was found to have lost its data until a restore or an apply.",
	})
	page.Flag(!p.policies.Snapshot().Emptied.IsZero())
}

func (p *parts) writeReplica(page *metrics.Page) {
	page.Gauge(metrics.Family{Name: "regatta_waiting_requests", Help: "Allocation requests that wait for capacity at this hub replica."})
	page.Sample(float64(p.router.Waiting()))
	page.Gauge(metrics.Family{Name: "regatta_request_ids_durable", Help: "1 while request ids are stored in etcd, 0 while this replica keeps them in memory or refuses them."})
	page.Flag(p.store.Health().State == store.Up)
	page.Gauge(metrics.Family{Name: "regatta_placer_elected", Help: "1 on the replica that places fleets."})
	page.Flag(p.placer.Elected())
	page.Gauge(metrics.Family{
		Name: "regatta_policy_dir_broken",
		Help: "1 while the policy folder cannot be applied and its last good policies stay in force.",
	})
	page.Flag(p.folder.Broken())
}

func (p *parts) writePeers(page *metrics.Page) {
	inStep := map[bool]float64{}
	for _, peer := range p.peers.Status() {
		inStep[peer.InStep]++
	}
	page.Gauge(metrics.Family{
		Name: "regatta_peers",
		Help: "The other hub replicas, by whether their views arrive here.", Labels: []string{"in_step"},
	})
	page.Sample(inStep[true], "true")
	page.Sample(inStep[false], "false")
	page.Gauge(metrics.Family{
		Name: "regatta_gossip_health_score",
		Help: "0 while this replica's gossip probes are answered in time; it rises as they are not.",
	})
	page.Sample(float64(p.peers.GossipHealth()))
}

// expiries exports when each certificate ends.
func (p *parts) expiries() prometheus.Collector {
	own := prometheus.NewDesc("regatta_certificate_expiry_timestamp_seconds",
		"When the CA that signs, and the serving certificate, expire.", []string{"certificate"}, nil)
	clusters := prometheus.NewDesc("regatta_cluster_certificate_expiry_timestamp_seconds",
		"When the last certificate that a cluster has shown expires.", []string{"clustername"}, nil)
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		export := func(desc *prometheus.Desc, label string, at time.Time) {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(at.Unix()), label)
		}
		ca := p.keys.authority.Get().Signer().NotAfter
		export(own, "ca", ca)
		if given := p.keys.given.Get(); given != nil {
			export(own, "serving", given.Leaf.NotAfter)
		} else {
			export(own, "serving", ca)
		}
		for name, cert := range p.registry.Certificates() {
			if !cert.Expires.IsZero() {
				export(clusters, name, cert.Expires)
			}
		}
	})
}
