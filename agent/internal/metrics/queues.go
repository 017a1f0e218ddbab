package metrics

import (
	"cmp"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/regatta-dev/regatta/internal/metrics"
)

// stuckAfter is longer than any reconcile that is only slow.
const stuckAfter = 2 * time.Minute

// Queues measures the controllers' queues, as their workqueue.MetricsProvider.
type Queues struct {
	mu     sync.Mutex
	byName map[string]*queue
}

type queue struct {
	depth, adds, retries counter
	unfinished, longest  gauge
	waits, work          *metrics.Histogram
}

type counter struct{ atomic.Int64 }

func (c *counter) Inc()           { c.Add(1) }
func (c *counter) Dec()           { c.Add(-1) }
func (c *counter) value() float64 { return float64(c.Load()) }

type gauge struct{ bits atomic.Uint64 }

func (g *gauge) Set(value float64) { g.bits.Store(math.Float64bits(value)) }
func (g *gauge) value() float64    { return math.Float64frombits(g.bits.Load()) }

// NewDepthMetric counts the items that wait.
func (qs *Queues) NewDepthMetric(name string) workqueue.GaugeMetric { return &qs.named(name).depth }

// NewAddsMetric counts the items added.
func (qs *Queues) NewAddsMetric(name string) workqueue.CounterMetric { return &qs.named(name).adds }

// NewRetriesMetric counts the items added with a delay.
func (qs *Queues) NewRetriesMetric(name string) workqueue.CounterMetric {
	return &qs.named(name).retries
}

// NewLatencyMetric times the waits.
func (qs *Queues) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return qs.named(name).waits
}

// NewWorkDurationMetric times the reconciles.
func (qs *Queues) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return qs.named(name).work
}

// NewUnfinishedWorkSecondsMetric holds the summed age of the reconciles under way.
func (qs *Queues) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return &qs.named(name).unfinished
}

// NewLongestRunningProcessorSecondsMetric holds the age of the oldest.
func (qs *Queues) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return &qs.named(name).longest
}

func (qs *Queues) named(name string) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.byName == nil {
		qs.byName = map[string]*queue{}
	}
	if qs.byName[name] == nil {
		qs.byName[name] = &queue{waits: metrics.NewHistogram(callBounds()), work: metrics.NewHistogram(callBounds())}
	}
	return qs.byName[name]
}

// queueName is what Agones calls the queue of the same controller, if it has one.
func queueName(controller string) string {
	return cmp.Or(map[string]string{
		"gameserver":      "agones.dev.GameServerController",
		"gameserverset":   "agones.dev.GameServerSetController",
		"fleet":           "agones.dev.FleetController",
		"fleetautoscaler": "autoscaling.agones.dev.FleetAutoscalerController",
	}[controller], "regatta.dev."+controller)
}

func (qs *Queues) write(p *metrics.Page, synced bool) {
	qs.mu.Lock()
	queues := maps.Clone(qs.byName)
	qs.mu.Unlock()

	p.Gauge(metrics.Family{Name: "agones_healthcheck_status", Help: "0 while a part of the agent is healthy, 1 while it is failing.", Labels: []string{"check"}})
	p.Flag(!synced, "gameserver-cache")
	for name, q := range queues {
		p.Flag(q.longest.value() > stuckAfter.Seconds(), name+"-workerqueue")
	}
	for _, m := range []struct {
		begin      func(metrics.Family)
		name, help string
		write      func(q *queue, name string)
	}{
		{p.Gauge, "depth", "Objects that wait for a reconcile.", func(q *queue, name string) { p.Sample(q.depth.value(), name) }},
		{p.Gauge, "longest_running_processor", "Seconds that the oldest reconcile has run.", func(q *queue, name string) { p.Sample(q.longest.value(), name) }},
		{p.Gauge, "unfinished_work_seconds", "The summed age of the reconciles under way.", func(q *queue, name string) { p.Sample(q.unfinished.value(), name) }},
		{p.Counter, "items_total", "Objects that were queued.", func(q *queue, name string) { p.Sample(q.adds.value(), name) }},
		{p.Counter, "retries_total", "Objects that were queued for later.", func(q *queue, name string) { p.Sample(q.retries.value(), name) }},
		{p.Histogram, "latency_seconds", "How long objects waited for a reconcile.", func(q *queue, name string) { p.Distribution(q.waits, name) }},
		{p.Histogram, "work_duration_seconds", "How long reconciles took.", func(q *queue, name string) { p.Distribution(q.work, name) }},
	} {
		m.begin(metrics.Family{Name: "agones_k8s_client_workqueue_" + m.name, Help: m.help, Labels: []string{"queue_name"}})
		for name, q := range queues {
			m.write(q, queueName(name))
		}
	}
}
