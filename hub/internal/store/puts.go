package store

import "github.com/prometheus/client_golang/prometheus"

// embeddedPuts shows the embedded etcd's own counts of its writes, as it has no port to be scraped on.
type embeddedPuts struct {
	embedded bool
	// descs is by the name that etcd gives the count in the default registry.
	descs map[string]*prometheus.Desc
}

// EmbeddedPuts returns the counters of the embedded etcd's writes.
func (s *Store) EmbeddedPuts() prometheus.Collector {
	return embeddedPuts{embedded: s.embedded != nil, descs: map[string]*prometheus.Desc{
		"etcd_mvcc_put_total": prometheus.NewDesc(
			"regatta_embedded_etcd_puts_total", "Keys that the embedded etcd has written. 0 with an external etcd.", nil, nil),
		"etcd_debugging_mvcc_total_put_size_in_bytes": prometheus.NewDesc(
			"regatta_embedded_etcd_put_bytes_total", "The size of those keys and their values.", nil, nil),
	}}
}

func (p embeddedPuts) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range p.descs {
		descs <- desc
	}
}

func (p embeddedPuts) Collect(metrics chan<- prometheus.Metric) {
	sums := map[string]float64{}
	if p.embedded {
		families, _ := prometheus.DefaultGatherer.Gather() // an error is about some other family
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				sums[family.GetName()] += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	for source, desc := range p.descs {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, sums[source])
	}
}
