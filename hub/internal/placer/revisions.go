package placer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// keptRevisions is how many earlier revisions are still recognised. An order is
// issued only once the one before it is answered, so one would nearly do.
const keptRevisions = 4

// reasonMismatch is the one refusal that the placer answers itself, by looking at the revision held.
const reasonMismatch = "RevisionMismatch"

const reasonFleetExists = "FleetExists"

// vanished stands for the revision of a cluster that has no Fleet where a backup
// says it has one. That Fleet may have been deleted or orphaned on purpose.
const vanished = "(none)"

// Foreign returns, by cluster, the revisions of a GlobalFleet that this hub never issued.
func Foreign(w World, key view.Key) map[string]string {
	foreign := map[string]string{}
	placement := cmp.Or(w.Policies.Placements[key], &policystore.Placement{})
	maps.Copy(foreign, placement.Diverged)
	for _, cluster := range w.Clusters {
		a := placement.Clusters[cluster.Name]
		if held := heldAgainst(a, cluster.Placements[key]); cluster.Up && !recognises(a, held) && !departed(placement, held) {
			foreign[cluster.Name] = held
		}
	}
	return foreign
}

func heldRevision(status *uplinkv1.PlacementStatus) string {
	if status.GetReleased() {
		return ""
	}
	return status.GetRevision()
}

// heldAgainst returns the revision to compare with an assignment, which may be nil.
func heldAgainst(a *policystore.Assignment, status *uplinkv1.PlacementStatus) string {
	held := heldRevision(status)
	if held == "" && a != nil && a.Restored && a.Revision != "" && a.Order.Action != policystore.Remove && a.Order.Action != policystore.Orphan {
		return vanished
	}
	return held
}

func recognises(a *policystore.Assignment, revision string) bool {
	return revision == "" || a != nil && (revision == a.Revision || revision == a.Replaces || slices.Contains(a.Earlier, revision))
}

// reconcileRevisions compares what each agent holds with what it was sent.
func (d *decision) reconcileRevisions() {
	for _, s := range d.sites {
		held, diverged := d.next.Diverged[s.Name]
		if s.up {
			held = heldAgainst(s.assigned, s.status)
		} else if !diverged {
			continue
		}
		delete(d.next.Diverged, s.Name)
		if s.assigned != nil && recognises(s.assigned, held) {
			s.assigned.Restored = false
		}
		switch a := s.assigned; {
		case held == vanished && d.fleet.Reclaimed[s.Name] == held:
			d.assign(s, policystore.Assignment{})
		case !recognises(a, held) && departed(d.next, held):
			d.rejoin(s, held)
		case !recognises(a, held) && d.fleet.Reclaimed[s.Name] == held:
			d.assign(s, policystore.Assignment{Revision: held})
		case !recognises(a, held):
			d.next.Diverged[s.Name] = held
		case a == nil:
		case !s.acknowledged():
			a.Replaces = held
		case s.status.GetReleased():
			s.assigned = nil
			delete(d.next.Clusters, s.Name)
		default:
			a.Confirmed = a.Order.Template
		}
	}
}

// acknowledged reports whether the agent holds the site's latest order.
func (s *site) acknowledged() bool {
	return s.assigned != nil && s.status.GetRevision() == s.assigned.Revision
}

// problem returns what the agent has against the site's latest order, or nil.
func (s *site) problem() *uplinkv1.PlacementProblem {
	problem := s.status.GetProblem()
	if s.assigned == nil || problem.GetRevision() != s.assigned.Revision || problem.GetReason() == reasonMismatch {
		return nil
	}
	return problem
}

// issue gives a new revision to each site whose order has changed. A site that is
// silent, or has yet to answer, waits: so no backlog of orders can build up.
func (d *decision) issue(newRevision func() string) {
	for _, s := range d.sites {
		a := s.assigned
		if a == nil {
			continue
		}
		a.Standing, a.Reason = s.standing, s.reason
		answered := a.Revision == "" || s.acknowledged() || s.problem() != nil
		if !s.up || !answered || a.Order.Equal(&s.order) {
			continue
		}
		if a.Revision != "" {
			a.Earlier = append(slices.Clone(a.Earlier[max(0, len(a.Earlier)-keptRevisions+1):]), a.Revision)
		}
		a.PriorMax, a.Allocated = d.ceiling(s), s.allocated()
		a.Order, a.Revision, a.Replaces = s.order, newRevision(), heldRevision(s.status)
		a.Rejoined = false
	}
	d.dropUnused()
}

func (d *decision) dropUnused() {
	used := map[string]bool{}
	for _, a := range d.next.Clusters {
		used[a.Order.Spec], used[a.Order.Timetable] = true, true
	}
	dropUnless(used, d.next.Specs)
	dropUnless(used, d.next.Timetables)
}

func dropUnless[V any](used map[string]bool, m map[string]V) {
	maps.DeleteFunc(m, func(key string, _ V) bool { return !used[key] })
}
