// Package metrics exports the agent's metrics, under the names that Agones gives them.
//
// Everything is counted as it happens, so a scrape costs as much as there are
// fleets and nodes, however many servers there are.
package metrics

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/informer"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// none stands for no fleet, and for no cluster.
	none = "none"
	// sampleInterval is how often the servers on each node are counted into a histogram.
	sampleInterval = 15 * time.Second
	readTimeout    = 5 * time.Second
	// maxScrapes bounds the pages that are being made. A further scrape is refused.
	maxScrapes = 8
)

// callBounds are the buckets, in seconds, of calls and reconciles.
func callBounds() []float64 {
	return []float64{.0025, .005, .01, .025, .05, .075, .1, .25, .5, .75, 1, 2, 3, 5, 10, 30, 60}
}

// Meters are what the agent's other parts report to.
type Meters struct {
	Fleets   *Fleets
	Requests *Requests
	RPCs     *RPCs
	Queues   *Queues

	// own has this replica's work, and shared what every replica counts alike of the cluster.
	own, shared registry
}

// NewMeters returns meters that have counted nothing.
func NewMeters(counts *census.Census) Meters {
	own, shared := newRegistry(), newRegistry()
	return Meters{
		Fleets: newFleets(own, shared, counts, time.Now), Requests: newRequests(own), RPCs: newRPCs(own), Queues: newQueues(own),
		own: own, shared: shared,
	}
}

// Options are what an Exporter reads.
type Options struct {
	Meters Meters
	Store  *servers.Store
	Cache  cache.Cache
	// Backlog is nil without a hub.
	Backlog *backlog.Backlog
	// Leading reports whether this replica leads. Only then does it export the
	// cluster's state, which would otherwise be counted twice.
	Leading func() bool
	// Cluster returns the cluster's name, which may be empty.
	Cluster     func(context.Context) (string, error)
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Log         *slog.Logger
}

// Exporter serves the agent's metrics. It must be started, on every replica.
type Exporter struct {
	opts    Options
	cluster atomic.Pointer[string]
	perNode prometheus.Observer
}

// NewExporter has the meters follow the cluster. A follower does so too, and
// therefore knows how long each server has been in its state when it takes over.
func NewExporter(ctx context.Context, opts Options) (*Exporter, error) {
	const perNodeHelp = "Servers on each node, sampled every 15 seconds."
	e := &Exporter{
		opts:    opts,
		perNode: opts.Meters.shared.histograms("agones_gameservers_node_count", perNodeHelp, perNodeBounds()).WithLabelValues(),
	}
	e.cluster.Store(new(""))
	e.learnName(ctx)

	fleets := opts.Meters.Fleets
	opts.Store.Subscribe(func(old, latest *agonesv1.GameServer) { fleets.observe(old, latest, opts.Store.HasSynced()) })
	_, err := informer.Follow(ctx, opts.Cache, &agonesv1.Fleet{}, func(old, latest *agonesv1.Fleet) {
		if old == nil || latest == nil {
			fleets.declare(client.ObjectKeyFromObject(cmp.Or(old, latest)), latest != nil)
		}
	})
	return e, err
}

// Start does the periodic work until ctx ends.
func (e *Exporter) Start(ctx context.Context) error {
	for wait.Sleep(ctx, sampleInterval) {
		e.learnName(ctx)
		if e.opts.Leading() {
			for _, load := range e.read(ctx).loads {
				e.perNode.Observe(float64(load))
			}
		}
	}
	return nil
}

// NeedLeaderElection is false: a follower has metrics too.
func (*Exporter) NeedLeaderElection() bool { return false }

// Handler serves the metrics. A scraper that stops reading keeps no other waiting, as a page is written from a buffer.
func (e *Exporter) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.GathererFunc(e.gather), promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(e.opts.Log.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapes, Timeout: time.Minute,
	})
}

func (e *Exporter) gather() ([]*dto.MetricFamily, error) {
	meters, leading := e.opts.Meters, e.opts.Leading()
	// The gauges of the present are made afresh for each scrape, so that none outlives its subject.
	present := newRegistry()
	present.gauges("regatta_agent_leader", "1 on the replica that runs the controllers and allocates.").WithLabelValues().Set(oneIf(leading))
	if serving, err := e.opts.Certificate(nil); err == nil && serving.Leaf != nil {
		present.gauges("regatta_agent_certificate_expiry_timestamp_seconds", "When the certificate for the API server and sidecars expires.").
			WithLabelValues().Set(float64(serving.Leaf.NotAfter.Unix()))
	}
	meters.Queues.failing.WithLabelValues("gameserver-cache").Set(oneIf(!e.opts.Store.HasSynced()))
	if e.opts.Backlog != nil {
		setBacklog(present, e.opts.Backlog)
	}

	from := prometheus.Gatherers{present, meters.own, ctrlmetrics.Registry}
	if leading {
		meters.Fleets.setGauges(present)
		e.read(context.Background()).setGauges(present)
		from = append(from, meters.shared)
	}
	families, err := from.Gather()
	nameCluster(families, *e.cluster.Load())
	return families, err
}

func setBacklog(r registry, b *backlog.Backlog) {
	pending, dropped := b.Stats()
	r.gauges("regatta_agent_backlog_records", "Ends and failures that the history has yet to acknowledge.").
		WithLabelValues().Set(float64(pending.Records))
	r.gauges("regatta_agent_backlog_bytes", "Their size.").WithLabelValues().Set(float64(pending.Bytes))
	r.counters("regatta_agent_backlog_dropped_total", "Ends and failures that had no room in the backlog, or that the hub refused.").
		WithLabelValues().Add(float64(dropped))
}

// nameCluster adds the labels that name the cluster, which may not be known until after the first count.
func nameCluster(families []*dto.MetricFamily, cluster string) {
	for _, family := range families {
		var labels []*dto.LabelPair
		if cluster != "" {
			labels = append(labels, &dto.LabelPair{Name: new("clustername"), Value: &cluster})
		}
		if family.GetName() == allocationDuration {
			labels = append(labels, &dto.LabelPair{Name: new("cluster_name"), Value: new(cmp.Or(cluster, none))})
		}
		for _, metric := range family.GetMetric() {
			metric.Label = slices.Concat(labels, metric.GetLabel()) // a copy, as the collector shares its own
			slices.SortFunc(metric.Label, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
		}
	}
}

// learnName asks until it has an answer, and then keeps it: a label that came and went would break every series.
func (e *Exporter) learnName(ctx context.Context) {
	if *e.cluster.Load() != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	name, err := e.opts.Cluster(ctx)
	if err != nil {
		e.opts.Log.Debug("could not read the cluster's name for its metrics", "error", err)
		return
	}
	e.cluster.Store(&name)
}

// registry makes metrics and registers them.
type registry struct{ *prometheus.Registry }

func newRegistry() registry { return registry{prometheus.NewRegistry()} }

func (r registry) gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

func (r registry) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (r registry) histograms(name, help string, bounds []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: bounds}, labels)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
