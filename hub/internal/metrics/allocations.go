package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/regatta-dev/regatta/hub/internal/view"
)

// series is one combination of the allocation metrics' labels.
type series struct {
	cluster string
	fleet   view.Key
	result  string
}

func (s series) labels() []string {
	return []string{s.cluster, s.fleet.Namespace, s.fleet.Name, s.result}
}

// Allocations counts what the router does, and forgets the fleets and clusters
// that have left the view.
type Allocations struct {
	view      *view.View
	total     *prometheus.CounterVec
	duration  *prometheus.HistogramVec
	takeBacks *prometheus.CounterVec

	mu       sync.Mutex
	series   map[series]bool
	tookBack map[string]bool // by cluster
}

// NewAllocations returns a collector that is also the router's observer.
func NewAllocations(v *view.View) *Allocations {
	labels := []string{"clustername", "namespace", "fleet_name", "result"}
	return &Allocations{
		view: v, series: map[series]bool{}, tookBack: map[string]bool{},
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "regatta_allocations_total", Help: "Allocation requests that this hub replica has ended, by result.",
		}, labels),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "regatta_allocation_duration_seconds", Help: "How long allocation requests took, waiting included.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, labels),
		takeBacks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "regatta_takebacks_total", Help: "Servers that were taken back because no caller was given them.",
		}, labels[:1]),
	}
}

// Allocated counts a request that has ended.
func (a *Allocations) Allocated(cluster string, fleet view.Key, result string, took time.Duration) {
	s := series{cluster, fleet, result}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.series[s] = true
	a.total.WithLabelValues(s.labels()...).Inc()
	a.duration.WithLabelValues(s.labels()...).Observe(took.Seconds())
}

// TookBack counts a take-back.
func (a *Allocations) TookBack(cluster string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tookBack[cluster] = true
	a.takeBacks.WithLabelValues(cluster).Inc()
}

// Run keeps memory bounded on a hub that nobody scrapes, until ctx ends.
func (a *Allocations) Run(ctx context.Context) {
	tick := time.NewTicker(time.Minute)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			a.prune()
		}
	}
}

// Describe is part of prometheus.Collector.
func (a *Allocations) Describe(descs chan<- *prometheus.Desc) {
	a.total.Describe(descs)
	a.duration.Describe(descs)
	a.takeBacks.Describe(descs)
}

// Collect is part of prometheus.Collector.
func (a *Allocations) Collect(out chan<- prometheus.Metric) {
	a.prune()
	a.total.Collect(out)
	a.duration.Collect(out)
	a.takeBacks.Collect(out)
}

func (a *Allocations) prune() {
	clusters := map[string]*view.Cluster{}
	for _, cluster := range a.view.Snapshot() {
		clusters[cluster.Name] = cluster
	}
	exists := func(s series) bool {
		if s.cluster == "" {
			return s.fleet == view.Key{} || len(a.view.Slots(s.fleet)) > 0
		}
		return clusters[s.cluster] != nil && clusters[s.cluster].Fleets[s.fleet] != nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for s := range a.series {
		if !exists(s) {
			delete(a.series, s)
			a.total.DeleteLabelValues(s.labels()...)
			a.duration.DeleteLabelValues(s.labels()...)
		}
	}
	for cluster := range a.tookBack {
		if clusters[cluster] == nil {
			delete(a.tookBack, cluster)
			a.takeBacks.DeleteLabelValues(cluster)
		}
	}
}
