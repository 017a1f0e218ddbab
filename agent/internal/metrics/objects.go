package metrics

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/internal/metrics"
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
	return objects{fleets.Items, autoscalers.Items, loadsOf(nodes.Items, e.opts.Meters.Fleets.serversByNode())}
}

func loadsOf(nodes []corev1.Node, servers map[string]int) (loads []int) {
	reserved := func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "agones.dev/") }
	for i := range nodes {
		if !slices.ContainsFunc(nodes[i].Spec.Taints, reserved) {
			loads = append(loads, servers[nodes[i].Name])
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

func (o objects) write(p *metrics.Page) {
	o.writeFleets(p)
	o.writeAutoscalers(p)
	o.writeBuffers(p)

	var used int
	for _, load := range o.loads {
		used += min(load, 1)
	}
	p.Gauge(metrics.Family{Name: "agones_nodes_count", Help: "Nodes with and without servers.", Labels: []string{"empty"}})
	p.Sample(float64(len(o.loads)-used), "true")
	p.Sample(float64(used), "false")
}

func (o objects) writeFleets(p *metrics.Page) {
	labels := []string{"namespace", "name", "type"}
	p.Gauge(metrics.Family{Name: "agones_fleets_replicas_count", Help: "The replicas that each Fleet has and wants.", Labels: labels})
	for i := range o.fleets {
		f := &o.fleets[i]
		p.Sample(float64(f.Status.Replicas), f.Namespace, f.Name, "total")
		p.Sample(float64(f.Status.AllocatedReplicas), f.Namespace, f.Name, "allocated")
		p.Sample(float64(f.Status.ReadyReplicas), f.Namespace, f.Name, "ready")
		p.Sample(float64(f.Status.ReservedReplicas), f.Namespace, f.Name, "reserved")
		p.Sample(float64(f.Spec.Replicas), f.Namespace, f.Name, "desired")
	}
	p.Gauge(metrics.Family{Name: "agones_fleet_rollout_percent", Help: "Replicas of the Fleet's current template, and those wanted.", Labels: labels})
	for i := range o.fleets {
		f := &o.fleets[i]
		p.Sample(float64(f.Status.UpdatedReplicas), f.Namespace, f.Name, "current_replicas")
		p.Sample(float64(f.Spec.Replicas), f.Namespace, f.Name, "desired_replicas")
	}
	o.writeSums(p, "counter", func(f *agonesv1.Fleet) map[string]agonesv1.AggregatedStatus { return f.Status.Counters })
	o.writeSums(p, "list", func(f *agonesv1.Fleet) map[string]agonesv1.AggregatedStatus { return f.Status.Lists })
}

func (o objects) writeSums(p *metrics.Page, kind string, sums func(*agonesv1.Fleet) map[string]agonesv1.AggregatedStatus) {
	p.Gauge(metrics.Family{
		Name: "agones_fleet_" + kind + "s", Help: "Each " + kind + ", summed over a Fleet.", Labels: []string{"namespace", "name", kind, "type"},
	})
	for i := range o.fleets {
		f := &o.fleets[i]
		for key, sum := range sums(f) {
			p.Sample(float64(sum.AllocatedCount), f.Namespace, f.Name, key, "allocated_count")
			p.Sample(float64(sum.AllocatedCapacity), f.Namespace, f.Name, key, "allocated_capacity")
			p.Sample(float64(sum.Count), f.Namespace, f.Name, key, "total_count")
			p.Sample(float64(sum.Capacity), f.Namespace, f.Name, key, "total_capacity")
		}
	}
}

func (o objects) writeAutoscalers(p *metrics.Page) {
	type status = autoscalingv1.FleetAutoscalerStatus
	gauge := func(name, help string, write func(s *status, labels ...string)) {
		p.Gauge(metrics.Family{Name: name, Help: help, Labels: []string{"namespace", "name", "fleet_name"}})
		for i := range o.autoscalers {
			a := &o.autoscalers[i]
			write(&a.Status, a.Namespace, a.Name, a.Spec.FleetName)
		}
	}
	gauge("agones_fleet_autoscalers_able_to_scale", "0 while the Fleet is missing or the policy fails.",
		func(s *status, labels ...string) { p.Flag(s.AbleToScale, labels...) })
	gauge("agones_fleet_autoscalers_limited", "1 while a minimum or maximum sets the size.",
		func(s *status, labels ...string) { p.Flag(s.ScalingLimited, labels...) })
	gauge("agones_fleet_autoscalers_current_replicas_count", "The Fleet's size as its autoscaler last saw it.",
		func(s *status, labels ...string) { p.Sample(float64(s.CurrentReplicas), labels...) })
	gauge("agones_fleet_autoscalers_desired_replicas_count", "The size that the autoscaler last gave its Fleet.",
		func(s *status, labels ...string) { p.Sample(float64(s.DesiredReplicas), labels...) })
}

func (o objects) writeBuffers(p *metrics.Page) {
	gauge := func(name, help string, write func(b *autoscalingv1.BufferPolicy, sample func(kind string, value int32))) {
		p.Gauge(metrics.Family{Name: name, Help: help, Labels: []string{"namespace", "name", "fleet_name", "type"}})
		for i := range o.autoscalers {
			if a := &o.autoscalers[i]; bufferOf(a) != nil {
				write(bufferOf(a), func(kind string, value int32) { p.Sample(float64(value), a.Namespace, a.Name, a.Spec.FleetName, kind) })
			}
		}
	}
	gauge("agones_fleet_autoscalers_buffer_limits", "The bounds of the Buffer policy in force.", func(b *autoscalingv1.BufferPolicy, sample func(string, int32)) {
		sample("min", b.MinReplicas)
		sample("max", b.MaxReplicas)
	})
	gauge("agones_fleet_autoscalers_buffer_size", "The size of the Buffer policy in force.", func(b *autoscalingv1.BufferPolicy, sample func(string, int32)) {
		if b.BufferSize.Type == intstr.Int {
			sample("count", b.BufferSize.IntVal)
		} else if percent, err := strconv.ParseInt(strings.TrimSuffix(b.BufferSize.StrVal, "%"), 10, 32); err == nil {
			sample("percentage", int32(percent))
		}
	})
}

// bufferOf returns the Buffer policy in force, also one inside a schedule or chain, or nil.
func bufferOf(a *autoscalingv1.FleetAutoscaler) *autoscalingv1.BufferPolicy {
	if a.Spec.Policy.Type == autoscalingv1.PolicyBuffer {
		return a.Spec.Policy.Buffer
	}
	return a.Status.Buffer
}
