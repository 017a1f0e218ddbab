package metrics

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
)

// stuckAfter is longer than any reconcile that is only slow.
const stuckAfter = 2 * time.Minute

// Queues measures the controllers' queues, as their workqueue.MetricsProvider.
type Queues struct {
	depth, unfinished, longest, failing *prometheus.GaugeVec
	adds, retries                       *prometheus.CounterVec
	waits, work                         *prometheus.HistogramVec
}

func newQueues(r registry) *Queues {
	const prefix, label = "agones_k8s_client_workqueue_", "queue_name"
	return &Queues{
		depth:      r.gauges(prefix+"depth", "Objects that wait for a reconcile.", label),
		unfinished: r.gauges(prefix+"unfinished_work_seconds", "The summed age of the reconciles under way.", label),
		longest:    r.gauges(prefix+"longest_running_processor", "Seconds that the oldest reconcile has run.", label),
		failing:    r.gauges("agones_healthcheck_status", "0 while a part of the agent is healthy, 1 while it is failing.", "check"),
		adds:       r.counters(prefix+"items_total", "Objects that were queued.", label),
		retries:    r.counters(prefix+"retries_total", "Objects that were queued for later.", label),
		waits:      r.histograms(prefix+"latency_seconds", "How long objects waited for a reconcile.", callBounds(), label),
		work:       r.histograms(prefix+"work_duration_seconds", "How long reconciles took.", callBounds(), label),
	}
}

// NewDepthMetric counts the items that wait.
func (q *Queues) NewDepthMetric(name string) workqueue.GaugeMetric {
	return q.depth.WithLabelValues(queueName(name))
}

// NewAddsMetric counts the items added.
func (q *Queues) NewAddsMetric(name string) workqueue.CounterMetric {
	return q.adds.WithLabelValues(queueName(name))
}

// NewRetriesMetric counts the items added with a delay.
func (q *Queues) NewRetriesMetric(name string) workqueue.CounterMetric {
	return q.retries.WithLabelValues(queueName(name))
}

// NewLatencyMetric times the waits.
func (q *Queues) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return q.waits.WithLabelValues(queueName(name))
}

// NewWorkDurationMetric times the reconciles.
func (q *Queues) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return q.work.WithLabelValues(queueName(name))
}

// NewUnfinishedWorkSecondsMetric holds the summed age of the reconciles under way.
func (q *Queues) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.unfinished.WithLabelValues(queueName(name))
}

// NewLongestRunningProcessorSecondsMetric holds the age of the oldest, and fails the queue's health check by it.
func (q *Queues) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return oldestWork{age: q.longest.WithLabelValues(queueName(name)), failing: q.failing.WithLabelValues(name + "-workerqueue")}
}

type oldestWork struct{ age, failing prometheus.Gauge }

func (w oldestWork) Set(seconds float64) {
	w.age.Set(seconds)
	w.failing.Set(oneIf(seconds > stuckAfter.Seconds()))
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
