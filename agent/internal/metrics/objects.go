package metrics

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
)

// objects is what the gauges of Fleets, autoscalers and nodes are read from. It is shared with the cache.
type objects struct {
	fleets      []agonesv1.Fleet
	autoscalers []autoscalingv1.FleetAutoscaler
	loads       []int // the servers on each node that is meant for them
}

func (e *Exporter) read(ctx context.Context) objects {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var fleets agonesv1.FleetList
	var autoscalers autoscalingv1.FleetAutoscalerList
	var nodes corev1.NodeList
	list := func(into client.ObjectList) error { return e.opts.Cache.List(ctx, into, client.UnsafeDisableDeepCopy) }
	if err := errors.Join(list(&fleets), list(&autoscalers), list(&nodes)); err != nil {
		e.opts.Log.Warn("some metrics are missing", "error", err)
	}
	return objects{fleets.Items, autoscalers.Items, loadsOf(nodes.Items, e.opts.Meters.Fleets.census.Nodes())}
}

func loadsOf(nodes []corev1.Node, servers map[string]census.OnNode) (loads []int) {
	reserved := func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "agones.dev/") }
	for i := range nodes {
		if !slices.ContainsFunc(nodes[i].Spec.Taints, reserved) {
			loads = append(loads, int(servers[nodes[i].Name].Servers))
		}
	}
	return loads
}

// perNodeBounds are those that dashboards made for Agones name.
func perNodeBounds() []float64 {
	return []float64{
		0.00001, 1.00001, 2.00001, 3.00001, 4.00001, 5.00001, 6.00001, 7.00001, 8.00001, 9.00001, 10.00001, 11.00001, 12.00001, 13.00001,
		14.00001, 15.00001, 16.00001, 32.00001, 40.00001, 50.00001, 60.00001, 70.00001, 80.00001, 90.00001, 100.00001, 110.00001, 120.00001,
	}
}

func (o objects) setGauges(r registry) {
	o.setFleets(r)
	o.setAutoscalers(r)
	nodes := r.gauges("agones_nodes_count", "Nodes with and without servers.", "empty")
	var used int
	for _, load := range o.loads {
		used += min(load, 1)
	}
	nodes.WithLabelValues("true").Set(float64(len(o.loads) - used))
	nodes.WithLabelValues("false").Set(float64(used))
}

// byType has the values of a gauge, by its last label.
type byType[N int32 | int64] map[string]N

func (values byType[N]) set(gauges *prometheus.GaugeVec, labels ...string) {
	for kind, value := range values {
		gauges.WithLabelValues(append(slices.Clip(labels), kind)...).Set(float64(value))
	}
}

func (o objects) setFleets(r registry) {
	labels := []string{"namespace", "name", "type"}
	replicas := r.gauges("agones_fleets_replicas_count", "The replicas that each Fleet has and wants.", labels...)
	rollout := r.gauges("agones_fleet_rollout_percent", "Replicas of the Fleet's current template, and those wanted.", labels...)
	counters := r.gauges("agones_fleet_counters", "Each counter, summed over a Fleet.", "namespace", "name", "counter", "type")
	lists := r.gauges("agones_fleet_lists", "Each list, summed over a Fleet.", "namespace", "name", "list", "type")
	for i := range o.fleets {
		f := &o.fleets[i]
		byType[int32]{
			"total": f.Status.Replicas, "allocated": f.Status.AllocatedReplicas, "ready": f.Status.ReadyReplicas,
			"reserved": f.Status.ReservedReplicas, "desired": f.Spec.Replicas,
		}.set(replicas, f.Namespace, f.Name)
		byType[int32]{"current_replicas": f.Status.UpdatedReplicas, "desired_replicas": f.Spec.Replicas}.set(rollout, f.Namespace, f.Name)
		setSums(counters, f, f.Status.Counters)
		setSums(lists, f, f.Status.Lists)
	}
}

func setSums(gauges *prometheus.GaugeVec, f *agonesv1.Fleet, sums map[string]agonesv1.AggregatedStatus) {
	for key, sum := range sums {
		byType[int64]{
			"allocated_count": sum.AllocatedCount, "allocated_capacity": sum.AllocatedCapacity,
			"total_count": sum.Count, "total_capacity": sum.Capacity,
		}.set(gauges, f.Namespace, f.Name, key)
	}
}

func (o objects) setAutoscalers(r registry) {
	gauges := func(name, help string, more ...string) *prometheus.GaugeVec {
		return r.gauges("agones_fleet_autoscalers_"+name, help, append([]string{"namespace", "name", "fleet_name"}, more...)...)
	}
	able := gauges("able_to_scale", "0 while the Fleet is missing or the policy fails.")
	limited := gauges("limited", "1 while a minimum or maximum sets the size.")
	current := gauges("current_replicas_count", "The Fleet's size as its autoscaler last saw it.")
	desired := gauges("desired_replicas_count", "The size that the autoscaler last gave its Fleet.")
	limits := gauges("buffer_limits", "The bounds of the Buffer policy in force.", "type")
	size := gauges("buffer_size", "The size of the Buffer policy in force.", "type")
	for i := range o.autoscalers {
		a := &o.autoscalers[i]
		labels := []string{a.Namespace, a.Name, a.Spec.FleetName}
		able.WithLabelValues(labels...).Set(oneIf(a.Status.AbleToScale))
		limited.WithLabelValues(labels...).Set(oneIf(a.Status.ScalingLimited))
		current.WithLabelValues(labels...).Set(float64(a.Status.CurrentReplicas))
		desired.WithLabelValues(labels...).Set(float64(a.Status.DesiredReplicas))
		b := bufferOf(a)
		if b == nil {
			continue
		}
		byType[int32]{"min": b.MinReplicas, "max": b.MaxReplicas}.set(limits, labels...)
		if b.BufferSize.Type == intstr.Int {
			byType[int32]{"count": b.BufferSize.IntVal}.set(size, labels...)
		} else if percent, err := strconv.ParseInt(strings.TrimSuffix(b.BufferSize.StrVal, "%"), 10, 32); err == nil {
			byType[int64]{"percentage": percent}.set(size, labels...)
		}
	}
}

// bufferOf returns the Buffer policy in force, also one inside a schedule or chain, or nil.
func bufferOf(a *autoscalingv1.FleetAutoscaler) *autoscalingv1.BufferPolicy {
	if a.Spec.Policy.Type == autoscalingv1.PolicyBuffer {
		return a.Spec.Policy.Buffer
	}
	return a.Status.Buffer
}
