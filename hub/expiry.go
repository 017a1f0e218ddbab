package hub

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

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
