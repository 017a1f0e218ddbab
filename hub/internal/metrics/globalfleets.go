package metrics

import (
	"slices"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/internal/metrics"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func writeGlobalFleets(p *metrics.Page, w placement.World) {
	var all, known []*hubv1.GlobalFleet
	for _, key := range w.GlobalFleets() {
		report := placement.Describe(w, key)
		report.Clusters = nil // not exported, and most of its size
		all = append(all, report)
		if report.GetRollout() != nil { // else the hub has no such policy
			known = append(known, report)
		}
	}
	begin := func(name, help string, more ...string) {
		p.Gauge(metrics.Family{Name: name, Help: help, Labels: append([]string{"fleet_name", "namespace"}, more...)})
	}
	begin("regatta_globalfleet_state", "1 for the state that the GlobalFleet is in.", "state")
	for _, f := range all {
		p.Sample(1, f.GetName(), f.GetNamespace(), f.GetState())
	}
	begin("regatta_globalfleet_condition", "1 for each condition that holds.", "condition")
	for _, f := range all {
		for _, condition := range conditionsOf(f) {
			p.Sample(1, f.GetName(), f.GetNamespace(), condition)
		}
	}
	begin("regatta_globalfleet_unplaced", "Wanted servers for which no cluster has room.")
	for _, f := range known {
		p.Sample(float64(f.GetUnplaced()), f.GetName(), f.GetNamespace())
	}
	begin("regatta_globalfleet_rollout_state", "1 for the state that the rollout is in.", "state")
	for _, f := range known {
		p.Sample(1, f.GetName(), f.GetNamespace(), f.GetRollout().GetState())
	}
	begin("regatta_globalfleet_rollout_wave", "The wave that the rollout has reached.")
	for _, f := range known {
		p.Sample(float64(f.GetRollout().GetWave()), f.GetName(), f.GetNamespace())
	}
	begin("regatta_globalfleet_rollout_waves", "The waves that the rollout has.")
	for _, f := range known {
		p.Sample(float64(f.GetRollout().GetWaves()), f.GetName(), f.GetNamespace())
	}
}

// conditionsOf names each once, though it may hold for several clusters.
func conditionsOf(f *hubv1.GlobalFleet) (types []string) {
	for _, condition := range f.GetConditions() {
		types = append(types, condition.GetType())
	}
	slices.Sort(types)
	return slices.Compact(types)
}
