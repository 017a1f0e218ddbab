package router

import "github.com/prometheus/client_golang/prometheus"

func newDecisionTimes() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "regatta_routing_decision_seconds", Help: "How long it took to read the view and choose where to ask.",
		Buckets: []float64{1e-6, 2e-6, 3e-6, 5e-6, 10e-6, 15e-6, 20e-6, 25e-6, 30e-6, 40e-6, 50e-6, 75e-6, 100e-6, 250e-6, 1e-3, 10e-3},
	})
}

// DecisionTimes returns the metric of how long the routing decision takes.
func (r *Router) DecisionTimes() prometheus.Collector { return r.decisions }
