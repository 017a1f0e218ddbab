package placement

import (
	"slices"
	"time"
)

// fullMemory is how long a cluster counts as full after its last unschedulable
// Pod. In a busy cluster each match that ends makes room for a moment.
const fullMemory = 5 * time.Minute

// detectFailures marks as lost the clusters that have been silent for failover.after.
func (d *decision) detectFailures() {
	var silent []*site
	for _, s := range d.sites {
		switch {
		case s.assigned == nil:
		case s.up:
			s.returned = s.assigned.Lost
			s.assigned.Lost = false
		case s.placed() && s.open():
			silent = append(silent, s)
		}
	}

	wasFrozen := d.next.Frozen
	d.next.Frozen = (d.partial && len(silent) > 0) || slices.ContainsFunc(silent, d.fellWithMost)
	if d.next.Frozen {
		return
	}
	if wasFrozen {
		d.next.ThawedAt = d.now // the last to reconnect get the full time again
	}
	after := d.spec.Failover.After.Duration
	for _, s := range silent {
		s.assigned.Lost = d.now.Sub(s.silentSince) >= after && d.now.Sub(d.next.ThawedAt) >= after
	}
}

// fellWithMost reports whether more of the hub's clusters fell silent at about the
// same time as s than can still be heard. Then the fault is likelier the hub's.
func (d *decision) fellWithMost(s *site) bool {
	var heard, together int
	for _, other := range d.sites {
		switch {
		case other.up:
			heard++
		case other.open() && other.silentSince.Sub(s.silentSince).Abs() < d.spec.Failover.After.Duration:
			together++
		}
	}
	return together > heard
}

// detectFullness learns how many Pods fit in the clusters that cannot schedule them all.
func (d *decision) detectFullness() {
	for _, s := range d.sites {
		a := s.assigned
		if a == nil || !s.up {
			continue
		}
		scheduled := s.status.GetReplicas() - s.status.GetUnschedulable()
		switch running := s.status.GetReady() + s.status.GetInUse(); {
		case s.status.GetUnschedulable() > 0:
			// Pods too young to count as unschedulable may yet be, so only those that run raise the figure.
			if a.Fits != nil {
				scheduled = min(scheduled, max(*a.Fits, running))
			}
			a.Fits, a.FreeSince = new(max(scheduled, 0)), time.Time{}
		case a.Fits == nil:
		case a.FreeSince.IsZero():
			a.FreeSince = d.now
		case d.now.Sub(a.FreeSince) >= fullMemory:
			a.Fits, a.FreeSince = nil, time.Time{}
		default:
			a.Fits = new(max(*a.Fits, running))
		}
	}
}
