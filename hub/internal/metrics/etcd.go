package metrics

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/internal/metrics"
	"github.com/regatta-dev/regatta/internal/wait"
)

const probeInterval = 2 * time.Second

// Etcd watches etcd's health, so that a scrape never waits for etcd.
type Etcd struct {
	probe func(context.Context) error
	down  atomic.Bool // a hub that runs has reached etcd
	took  *metrics.Histogram
}

// NewEtcd returns a watcher that calls probe, which must bound its own time.
func NewEtcd(probe func(context.Context) error) *Etcd {
	return &Etcd{probe: probe, took: metrics.NewHistogram([]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5})}
}

// Run probes until ctx ends.
func (e *Etcd) Run(ctx context.Context) {
	for wait.Sleep(ctx, probeInterval) {
		started := time.Now()
		e.down.Store(e.probe(ctx) != nil)
		e.took.Observe(time.Since(started).Seconds())
	}
}

// Write is a metrics.Source.
func (e *Etcd) Write(p *metrics.Page) {
	p.Gauge(metrics.Family{Name: "regatta_etcd_up", Help: "1 if etcd, with a quorum, answered this replica's last probe."})
	p.Flag(!e.down.Load())
	p.Histogram(metrics.Family{Name: "regatta_etcd_probe_duration_seconds", Help: "How long those probes took."})
	p.Distribution(e.took)
}
