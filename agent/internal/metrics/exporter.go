// Package metrics exports the agent's metrics, under the names that Agones gives them.
//
// Everything is counted as it happens, so a scrape costs as much as there are
// fleets and nodes, however many servers there are.
package metrics

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/metrics"
)

const (
	// none stands for no fleet, and for no cluster.
	none = "none"
	// sampleInterval is how often the servers on each node are counted into a histogram.
	sampleInterval = 15 * time.Second
	readTimeout    = 5 * time.Second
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
}

// NewMeters returns meters that have counted nothing.
func NewMeters() Meters {
	return Meters{Fleets: newFleets(time.Now), Requests: newRequests(), RPCs: newRPCs(), Queues: &Queues{}}
}

// Options are what an Exporter reads.
type Options struct {
	Meters Meters
	Store  *servers.Store
	Cache  cache.Cache
	// Leading reports whether this replica leads. Only then does it export the
	// cluster's state, which would otherwise be counted twice.
	Leading func() bool
	// Cluster returns the cluster's name, which may be empty.
	Cluster     func(context.Context) (string, error)
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Log         *slog.Logger
}

// Exporter writes the agent's metrics. It must be started, on every replica.
type Exporter struct {
	opts    Options
	cluster atomic.Pointer[string]
	perNode *metrics.Histogram
}

// NewExporter has the meters follow the cluster. A follower does so too, and
// therefore knows how long each server has been in its state when it takes over.
func NewExporter(ctx context.Context, opts Options) (*Exporter, error) {
	e := &Exporter{opts: opts, perNode: metrics.NewHistogram(perNodeBounds())}
	e.cluster.Store(new(""))
	e.learnName(ctx)

	fleets := opts.Meters.Fleets
	opts.Store.Subscribe(func(old, latest *agonesv1.GameServer) { fleets.observe(old, latest, e.synced()) })
	declare := func(exists bool) func(any) {
		return func(obj any) {
			if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
				fleets.declare(fleetKey{name.Namespace, name.Name}, exists)
			}
		}
	}
	informer, err := opts.Cache.GetInformer(ctx, &agonesv1.Fleet{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: declare(true), DeleteFunc: declare(false)})
	}
	if err != nil {
		return nil, fmt.Errorf("watch Fleets: %w", err)
	}
	return e, nil
}

// Start does the periodic work until ctx ends.
func (e *Exporter) Start(ctx context.Context) error {
	tick := time.Tick(sampleInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			e.learnName(ctx)
			if e.opts.Leading() {
				for _, load := range e.read(ctx).loads {
					e.perNode.Observe(float64(load))
				}
			}
		}
	}
}

// NeedLeaderElection is false: a follower has metrics too.
func (*Exporter) NeedLeaderElection() bool { return false }

// Write is a metrics.Source.
func (e *Exporter) Write(p *metrics.Page) {
	cluster, leading, meters := *e.cluster.Load(), e.opts.Leading(), e.opts.Meters
	p.Label("clustername", cluster)
	p.Gauge(metrics.Family{Name: "regatta_agent_leader", Help: "1 on the replica that runs the controllers and allocates."})
	p.Flag(leading)
	p.Gauge(metrics.Family{Name: "regatta_agent_certificate_expiry_timestamp_seconds", Help: "When the certificate for the API server and sidecars expires."})
	if serving, err := e.opts.Certificate(nil); err == nil && serving.Leaf != nil {
		p.Sample(float64(serving.Leaf.NotAfter.Unix()))
	}

	tallies := meters.Fleets.snapshot()
	if leading {
		writeServers(p, tallies)
		e.read(context.Background()).write(p)
		p.Histogram(metrics.Family{Name: "agones_gameservers_node_count", Help: "Servers on each node, sampled every 15 seconds."})
		p.Distribution(e.perNode)
	}
	meters.Fleets.writeAllocations(p, tallies, cluster)
	meters.RPCs.write(p)
	meters.Requests.write(p)
	meters.Queues.write(p, e.synced())
	metrics.Gathered(ctrlmetrics.Registry)(p)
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

func (e *Exporter) synced() bool {
	select {
	case <-e.opts.Store.Synced():
		return true
	default:
		return false
	}
}
