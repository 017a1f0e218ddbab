package uplink

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// fleetTally is all that names one Fleet, whether or not the Fleet exists.
type fleetTally struct {
	fleet     *agonesv1.Fleet
	templates map[string]map[string]string           // labels, by set
	buffers   map[string]*autoscalingv1.BufferPolicy // by autoscaler

	servers       census.Tally
	unschedulable int32
	bySet         map[string]setTally // without zeros
}

type setTally struct {
	ready, allocated int32
	withheld         int32 // the part of ready that is on closed nodes
}

func newFleetTally() *fleetTally {
	return &fleetTally{templates: map[string]map[string]string{}, buffers: map[string]*autoscalingv1.BufferPolicy{}, bySet: map[string]setTally{}}
}

func (f *fleetTally) empty() bool {
	return f.fleet == nil && f.servers.States.Total() == 0 && len(f.templates)+len(f.buffers) == 0
}

// count adds a server, or with a sign of -1 takes it away again.
func (f *fleetTally) count(gs *agonesv1.GameServer, sign int32) {
	if sign > 0 {
		f.servers.Add(gs)
	} else {
		f.servers.Remove(gs)
	}
	if !gs.Live() {
		return
	}
	name := gs.Labels[agonesv1.LabelGameServerSet]
	set := f.bySet[name]
	switch state := gs.Status.State; {
	case state == agonesv1.StateReady:
		set.ready += sign
	case state == agonesv1.StateAllocated:
		set.allocated += sign
	case state.Starting() && gs.Reason().Cause == agonesv1.CauseUnschedulable:
		f.unschedulable += sign
	}
	if f.bySet[name] = set; set == (setTally{}) {
		delete(f.bySet, name)
	}
}

// report returns nil if there is neither a Fleet nor a server.
func (f *fleetTally) report(key types.NamespacedName) *hubv1.FleetCounts {
	if f == nil || (f.fleet == nil && f.servers.States.Total() == 0) {
		return nil
	}
	s := f.servers.States
	for _, set := range f.bySet {
		s.Ready -= set.withheld
	}
	counts := &hubv1.FleetCounts{
		Namespace: key.Namespace, Name: key.Name, Unschedulable: f.unschedulable,
		Counts: &hubv1.Counts{
			PortAllocation: s.PortAllocation, Creating: s.Creating, Starting: s.Starting, Scheduled: s.Scheduled,
			RequestReady: s.RequestReady, Ready: s.Ready, Reserved: s.Reserved, Allocated: s.Allocated,
			Unhealthy: s.Unhealthy, Error: s.Error, Shutdown: s.Shutdown, Terminating: s.Terminating,
		},
		Revisions: f.revisions(), Counters: totals(f.servers.Counters()), Lists: totals(f.servers.Lists()),
	}
	if f.fleet != nil {
		counts.Replicas = f.fleet.Spec.Replicas
	}
	if len(f.buffers) > 0 {
		policy := f.buffers[slices.Min(slices.Collect(maps.Keys(f.buffers)))]
		counts.Autoscaler = &hubv1.Autoscaler{Min: policy.MinReplicas, Max: policy.MaxReplicas, Buffer: scaling.Spare(policy, s.Allocated)}
	}
	return counts
}

// revisions always includes the Fleet's own template, by which the hub tells
// that a fleet with no servers is worth waking.
func (f *fleetTally) revisions() []*hubv1.Revision {
	var revisions []*hubv1.Revision
	for _, name := range slices.Sorted(maps.Keys(f.bySet)) {
		set := f.bySet[name]
		revisions = append(revisions, &hubv1.Revision{Name: name, Labels: f.templates[name], Ready: set.ready - set.withheld, Allocated: set.allocated})
	}
	if f.fleet == nil {
		return revisions
	}
	labels := f.fleet.Spec.Template.Labels
	if !slices.ContainsFunc(revisions, func(r *hubv1.Revision) bool { return maps.Equal(r.GetLabels(), labels) }) {
		revisions = append(revisions, &hubv1.Revision{Name: f.fleet.Status.CurrentSet, Labels: labels})
	}
	return revisions
}

func totals(sums map[string]agonesv1.AggregatedStatus) map[string]*hubv1.Totals {
	converted := make(map[string]*hubv1.Totals, len(sums))
	for name, sum := range sums {
		converted[name] = &hubv1.Totals{Count: sum.Count, Capacity: sum.Capacity, AllocatedCount: sum.AllocatedCount, AllocatedCapacity: sum.AllocatedCapacity}
	}
	return converted
}
