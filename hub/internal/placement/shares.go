package placement

import (
	"cmp"
	"slices"

	"github.com/regatta-dev/regatta/hub/internal/division"
	"github.com/regatta-dev/regatta/hub/internal/policies"
)

// divide sets each site's order to where it should end up, but for its template.
func (d *decision) divide() {
	for _, s := range d.sites {
		s.order, s.reason = Order{Action: Remove}, "not selected"
		if d.fleet.Deletion != "" {
			s.order.Action, s.reason = d.fleet.Deletion, "the GlobalFleet is deleted"
		}
	}
	if d.fleet.Deletion != "" {
		return
	}

	byName, clusters := d.candidates()
	capacity, timetable := d.spec.Capacity, d.timetable()
	d.record(byName, "", division.Divide(&d.spec.Placement, capacity, clusters))
	for i := range timetable {
		d.record(byName, timetable[i].Name, division.Divide(&d.spec.Placement, capacity.During(&timetable[i]), clusters))
	}

	var timetableHash string
	if len(timetable) > 0 {
		timetableHash = hashOf(timetable)
		d.next.Timetables[timetableHash] = timetable
	}
	nowhere := !slices.ContainsFunc(d.sites, func(s *site) bool { return s.selected && s.open() })
	for _, s := range d.sites {
		switch {
		case s.selected:
			s.order.Action, s.order.Timetable, s.order.Adopt = Place, timetableHash, d.spec.AdoptExisting
			s.explainClosure()
		case nowhere && s.placed() && !s.Drained:
			s.order, s.preference = s.assigned.Order, s.assigned.Preference
			s.reason = "not selected, but kept: no other cluster can take over"
		}
	}
}

// candidates leaves out a silent cluster that has no Fleet, since it could not be given one.
func (d *decision) candidates() (map[string]*site, []division.Cluster) {
	byName := make(map[string]*site, len(d.sites))
	clusters := make([]division.Cluster, 0, len(d.sites))
	for _, s := range d.sites {
		if !s.up && !s.placed() {
			continue
		}
		cluster := division.Cluster{ClusterMetadata: s.ClusterMetadata, Closed: !s.open(), Allocated: s.allocated()}
		if s.assigned != nil {
			cluster.Fits = s.assigned.Fits
		}
		byName[s.Name], clusters = s, append(clusters, cluster)
	}
	return byName, clusters
}

// timetable returns the schedules that have yet to end.
func (d *decision) timetable() []policies.Schedule {
	return slices.DeleteFunc(slices.Clone(d.spec.Capacity.Schedules), func(s policies.Schedule) bool { return s.Over(d.now) })
}

func (d *decision) record(byName map[string]*site, schedule string, shares []division.Share) {
	for _, share := range shares {
		s := byName[share.Cluster]
		s.selected = true
		d.resize(s, schedule, share.Size)
		if schedule == d.schedule {
			s.preference, s.reason = Preference{Weight: share.Weight, Tier: share.Tier}, share.Reason
		}
	}
}

// resize sets one of the sizes in the site's order. It edits no map, so that the many
// sites which have the same size and no other can share one.
func (d *decision) resize(s *site, schedule string, size division.Size) {
	if len(s.order.Sizes) > 0 || schedule != "" {
		s.order.Sizes = copyOf(s.order.Sizes)
		s.order.Sizes[schedule] = size
		return
	}
	if d.soleSizes[size] == nil {
		d.soleSizes[size] = map[string]division.Size{"": size}
	}
	s.order.Sizes = d.soleSizes[size]
}

func (s *site) explainClosure() {
	switch {
	case s.Drained:
		s.reason = "drained: " + cmp.Or(s.Reason, "no reason given")
	case s.lost():
		s.reason = "lost: silent for longer than failover.after"
	case s.Cordoned:
		s.reason += "; cordoned"
	}
}

// capacity returns the totals in force now.
func (d *decision) capacity() policies.Capacity {
	capacity := d.spec.Capacity
	for i := range capacity.Schedules {
		if capacity.Schedules[i].Name == d.schedule {
			return capacity.During(&capacity.Schedules[i])
		}
	}
	return capacity
}

// shortfall returns how many of the wanted servers no open site has room for.
func (d *decision) shortfall() int32 {
	var spare, servers int32
	for _, s := range d.sites {
		if s.selected && s.open() {
			spare += s.spare(s.order.Sizes[d.schedule])
			servers += s.spare(s.order.Sizes[d.schedule]) + s.allocated()
		}
	}
	capacity := d.capacity()
	if capacity.Replicas != nil {
		return max(*capacity.Replicas-servers, 0)
	}
	// A percentage asks for at least one server.
	buffer := max(capacity.Buffer.IntVal, min(capacity.BufferPercent(), 1))
	return max(buffer-spare, capacity.MinReplicas-servers, 0)
}

// issued returns the size that the site's latest order puts in force now.
func (d *decision) issued(s *site) division.Size {
	if s.assigned == nil {
		return division.Size{}
	}
	order := s.assigned.Order
	schedule, known := d.inForce[order.Timetable]
	if !known {
		schedule = activeSchedule(d.next.Timetables[order.Timetable], d.now)
		d.inForce[order.Timetable] = schedule
	}
	return order.Sizes[schedule]
}

// spare returns the Ready servers that a size calls for at the site, as far as they fit.
func (s *site) spare(size division.Size) int32 {
	if s.assigned != nil && s.assigned.Fits != nil {
		size.Max = min(size.Max, *s.assigned.Fits)
	}
	return size.Spare(s.allocated())
}
