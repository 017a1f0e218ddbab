package web

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

// world is what a frame is made from.
type world struct {
	now      time.Time
	clusters []*view.Cluster
	policies *policystore.Snapshot
	fleets   []*webv1.GlobalFleet
}

// reports are one cluster's fleets. Each new report is a new pointer.
type reports = map[view.Key]*hubv1.FleetCounts

// page is one stream's reader, and what it has been sent.
type page struct {
	caller auth.Caller
	sent   map[string]reports // by cluster; nil before the first frame
}

// namespaces returns those that the reader is limited to, if it is.
func (p *page) namespaces() []string {
	if p.caller.Can(auth.View, auth.Everywhere) {
		return nil
	}
	return p.caller.Namespaces
}

// next returns the frame that brings the page up to date.
func (p *page) next(w world) *webv1.Frame {
	frame := &webv1.Frame{}
	if p.sent == nil {
		frame.Viewer = &webv1.Viewer{Name: p.caller.Name, Namespaces: p.namespaces()}
	}
	sent := make(map[string]reports, len(w.clusters))
	for _, cluster := range w.clusters {
		described := w.policies.Cluster(cluster.Name)
		shown := &webv1.Cluster{
			Name: cluster.Name, Up: cluster.Up, AgentVersion: cluster.Hello.GetAgentVersion(),
			Cordoned: described.Cordoned, Drained: described.Drained, Reason: described.Reason, Labels: described.Labels,
		}
		if !cluster.LastHeard.IsZero() {
			shown.Age = durationpb.New(max(w.now.Sub(cluster.LastHeard), 0).Round(time.Millisecond))
		}
		shown.Changed, shown.Removed = p.changes(p.sent[cluster.Name], cluster.Fleets)
		frame.Clusters = append(frame.Clusters, shown)
		sent[cluster.Name] = cluster.Fleets
	}
	p.sent = sent
	for _, fleet := range w.fleets {
		if p.caller.Can(auth.View, fleet.GetNamespace()) {
			frame.GlobalFleets = append(frame.GlobalFleets, fleet)
		}
	}
	return frame
}

func (p *page) changes(before, after reports) (changed, removed []*webv1.Cell) {
	for key, report := range after {
		if report != before[key] && p.caller.Can(auth.View, key.Namespace) {
			changed = append(changed, cellOf(report))
		}
	}
	for key := range before {
		if after[key] == nil && p.caller.Can(auth.View, key.Namespace) {
			removed = append(removed, &webv1.Cell{Namespace: key.Namespace, Name: key.Name})
		}
	}
	return changed, removed
}

func cellOf(report *hubv1.FleetCounts) *webv1.Cell {
	states := view.States(report.GetCounts())
	counts := make([]int32, len(states))
	for i, state := range states {
		counts[i] = *state.Count
	}
	return &webv1.Cell{
		Namespace: report.GetNamespace(), Name: report.GetName(), Counts: counts,
		Unschedulable: report.GetUnschedulable(), Autoscaler: report.GetAutoscaler(),
	}
}
