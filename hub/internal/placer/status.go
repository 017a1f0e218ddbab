package placer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// GlobalFleets names the policies, and what clusters run for one that the hub does not know.
func (w World) GlobalFleets() []view.Key {
	keys := map[view.Key]bool{}
	for key := range w.Policies.Fleets {
		if !w.Gone(key) {
			keys[key] = true
		}
	}
	for _, cluster := range w.Clusters {
		for key, placement := range cluster.Placements {
			if cluster.Up && placement.GetRevision() != "" && !placement.GetReleased() {
				keys[key] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(keys), view.Key.Compare)
}

// Describe reports on a GlobalFleet, all but its spec. It is worked out on each
// call, so status costs no writes and any hub can give it.
func Describe(w World, key view.Key) *hubv1.GlobalFleet {
	report := &hubv1.GlobalFleet{Namespace: key.Namespace, Name: key.Name}
	foreign := Foreign(w, key)
	if fleet, ok := w.Policies.Fleets[key]; ok { // reclaimed, though the placer has yet to act on it
		maps.DeleteFunc(foreign, func(cluster, revision string) bool { return fleet.Reclaimed[cluster] == revision })
	}
	if w.Policies.Restoring {
		addCondition(report, "Restoring", "nothing is placed until the restore of a backup ends; if it was interrupted, run it again")
	}
	if len(foreign) > 0 {
		addCondition(report, "Diverged", "the placement in %s was not issued by this hub, which changes nothing until the policy is applied again",
			strings.Join(slices.Sorted(maps.Keys(foreign)), ", "))
	}
	if w.Policies.Fleets[key] == nil {
		describeUnknown(w, key, foreign, report)
		return report
	}

	d := newDecision(w, key)
	d.divide()
	report.Generation = d.fleet.Generation
	if placement, ok := w.Policies.Placements[key]; ok {
		report.ObservedGeneration = placement.Generation
	}
	settled := report.GetObservedGeneration() == report.GetGeneration()
	for _, s := range d.sites {
		if row := d.describeSite(s, foreign[s.Name] != "", report); row != nil {
			report.Clusters = append(report.Clusters, row)
			settled = settled && (!s.open() || row.GetState() == "Placed" && row.GetReady() >= row.GetWanted())
		}
	}
	d.describeCapacity(report)
	report.Rollout = d.describeRollout(report)
	report.State = d.summarise(report, settled)
	return report
}

// describeUnknown lists the clusters that run a GlobalFleet of which the hub knows nothing.
func describeUnknown(w World, key view.Key, foreign map[string]string, report *hubv1.GlobalFleet) {
	report.State = "Diverged"
	for _, cluster := range w.Clusters {
		if status := cluster.Placements[key]; foreign[cluster.Name] != "" {
			report.Clusters = append(report.Clusters, &hubv1.ClusterShare{
				Cluster: cluster.Name, Ready: status.GetReady(), InUse: status.GetInUse(), State: "Diverged", Reason: "this hub has no such policy",
			})
		}
	}
}

func (d *decision) describeSite(s *site, diverged bool, report *hubv1.GlobalFleet) *hubv1.ClusterShare {
	if s.assigned == nil && !diverged {
		return nil
	}
	row := &hubv1.ClusterShare{Cluster: s.Name, InUse: s.allocated() + s.status.GetReserved(), State: "Placed"}
	if s.up {
		row.Ready = s.status.GetReady()
	}
	if diverged {
		row.State, row.Reason = "Diverged", "runs a placement that this hub never issued"
		if heldAgainst(s.assigned, s.status) == vanished {
			row.Reason = "no longer runs the placement that the backup has for it"
		}
		return row
	}
	row.Share, row.Reason = shareOf(d.issued(s)), s.assigned.Reason
	if !s.lost() {
		row.Wanted = max(s.spare(d.issued(s))-s.status.GetReserved(), 0)
	}
	switch problem := s.problem(); {
	case s.lost():
		row.State = "Lost"
		addCondition(report, "FailedOver", "%s is lost; its capacity goes to the other clusters, if there are any", s.Name)
	case !s.up:
		row.State = "Silent"
	case problem != nil:
		row.State, row.Reason = problem.GetReason(), problem.GetMessage()
		addCondition(report, "Refused", "%s: %s", s.Name, problem.GetMessage())
	case !s.acknowledged():
		row.State = "Pending"
	case !s.placed():
		row.State = "Removing"
	}
	if edit := s.status.GetRevertedEdit(); edit != "" {
		addCondition(report, "EditReverted", "%s: %s", s.Name, edit)
	}
	return row
}

func (d *decision) describeCapacity(report *hubv1.GlobalFleet) {
	if d.next.Frozen {
		addCondition(report, "FailoverFrozen", "most clusters fell silent together, or the hub's replicas cannot reach each other, so no capacity moves; drain those that are really gone")
	}
	if d.fleet.Deletion != "" {
		return
	}
	report.Unplaced = d.shortfall()
	if !slices.ContainsFunc(d.sites, func(s *site) bool { return s.selected && s.open() }) {
		addCondition(report, "NoClusters", "no open cluster matches the placement")
		return
	}
	for _, s := range d.sites {
		if spare := s.spare(s.order.Sizes[d.schedule]); s.Cordoned && s.open() && spare > 0 {
			addCondition(report, "Cordoned", "%s takes no requests, yet keeps its share of %d Ready; drain it to move that", s.Name, spare)
		}
	}
	if short := report.GetUnplaced(); short > 0 {
		addCondition(report, "Unplaced", "%d wanted servers have no room: the clusters are full or at their maximum", short)
	}
}

func (d *decision) describeRollout(report *hubv1.GlobalFleet) *hubv1.Rollout {
	r := d.next.Rollout
	rollout := &hubv1.Rollout{State: "Progressing", Wave: int32(min(r.Started, d.waveCount())), Waves: int32(d.waveCount())}
	switch {
	case r.Target != hashOf(BuildOf(d.spec)) || r.Resumes != d.fleet.Resumes:
		rollout.Wave, rollout.Message = 0, "waiting for the placer"
	case !r.Active:
		rollout.State, rollout.Wave = "Complete", rollout.GetWaves()
	case r.Halted != "":
		rollout.State, rollout.Message = "Halted", r.Halted
		addCondition(report, "RolloutHalted", "wave %d missed its deadline: %s", r.Started, r.Halted)
	case d.fleet.Paused:
		rollout.State = "Paused"
	case !r.HealthySince.IsZero() && r.Started < d.waveCount():
		until := r.HealthySince.Add(d.spec.Rollout.Waves[r.Started-1].Soak.Duration)
		rollout.State, rollout.Message = "Soaking", "until "+until.UTC().Format(time.RFC3339)
	default:
		rollout.Message = d.waveFault()
	}
	if d.fleet.Paused {
		addCondition(report, "RolloutPaused", "no wave starts until the rollout is resumed")
	}
	return rollout
}

func (d *decision) summarise(report *hubv1.GlobalFleet, settled bool) string {
	has := func(types ...string) bool {
		return slices.ContainsFunc(report.GetConditions(), func(c *hubv1.PolicyCondition) bool { return slices.Contains(types, c.GetType()) })
	}
	r := d.next.Rollout
	switch {
	case has("Diverged"):
		return "Diverged"
	case d.fleet.Deletion != "":
		return "Deleting"
	case has("Restoring", "Refused", "NoClusters", "RolloutHalted"):
		return "Blocked"
	case r.Active && (r.Previous != nil || r.Target != hashOf(r.Stable)):
		return "Updating"
	case !settled || r.Active:
		return "Scaling"
	}
	return "Ready"
}

func addCondition(report *hubv1.GlobalFleet, kind, format string, args ...any) {
	report.Conditions = append(report.Conditions, &hubv1.PolicyCondition{Type: kind, Message: fmt.Sprintf(format, args...)})
}
