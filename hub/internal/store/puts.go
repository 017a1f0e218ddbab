package store

import "github.com/prometheus/client_golang/prometheus"

// EmbeddedPuts returns counters of the embedded etcd's writes, which has no port
// to be scraped on. The counts are its own, from the registry that it keeps them in.
func EmbeddedPuts() []prometheus.Collector {
	return []prometheus.Collector{
		relay("etcd_mvcc_put_total", prometheus.CounterOpts{
			Name: "regatta_embedded_etcd_puts_total", Help: "Keys that the embedded etcd has written. 0 with an external etcd.",
		}),
		relay("etcd_debugging_mvcc_total_put_size_in_bytes", prometheus.CounterOpts{
			Name: "regatta_embedded_etcd_put_bytes_total", Help: "The size of those keys and their values.",
		}),
	}
}

func relay(source string, as prometheus.CounterOpts) prometheus.Collector {
	return prometheus.NewCounterFunc(as, func() (sum float64) {
		families, _ := prometheus.DefaultGatherer.Gather() // an error is about some other family
		for _, family := range families {
			if family.GetName() != source {
				continue
			}
			for _, metric := range family.GetMetric() {
				sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
		return sum
	})
}
