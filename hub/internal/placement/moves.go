package placement

import (
	"fmt"
	"math"

	"github.com/regatta-dev/regatta/hub/internal/division"
)

// addBeforeRemoving lets shrinking sites keep as many Ready servers as the
// growing ones have yet to bring up. The maximum wins: they keep only what fits
// under it beside the servers that the growing ones need. It returns how far they
// reach past their own maxima to do so.
func (d *decision) addBeforeRemoving() (overshoot int32) {
	missing, slack := d.awaitGrowth()
	if d.spec.Capacity.Replicas != nil {
		slack = math.MaxInt32
	}
	for _, s := range d.sites {
		if missing == 0 || !s.open() || !s.placed() {
			continue
		}
		size := s.order.Sizes[d.schedule]
		wanted := s.spare(size)
		free := max(size.Max-s.allocated()-wanted, 0)
		kept := min(d.spareSoFar(s)-wanted, missing, free+min(slack, math.MaxInt32-free))
		if kept <= 0 || !s.selected && s.order.Action == Place {
			continue
		}
		pastMaximum := max(kept-free, 0)
		missing -= kept
		slack -= pastMaximum
		overshoot += pastMaximum
		d.keep(s, size, wanted+kept)
		s.reason += fmt.Sprintf("; keeps %d more until they are Ready elsewhere", kept)
	}
	return overshoot
}

// spareSoFar returns the Ready servers that the site keeps before this decision. No
// order says that of a Fleet that is being adopted or reclaimed.
func (d *decision) spareSoFar(s *site) int32 {
	if s.assigned.Order.Action == "" {
		return s.buffered()
	}
	return s.spare(d.issued(s))
}

// awaitGrowth returns how many Ready servers the growing sites still lack, and
// how much of their maxima they can do without meanwhile.
func (d *decision) awaitGrowth() (missing, slack int32) {
	var unscheduled int32
	for _, s := range d.sites {
		if s.assigned == nil {
			continue
		}
		size := s.order.Sizes[d.schedule]
		asked, wanted, ready := size.Spare(s.allocated()), s.spare(size), s.buffered()
		switch {
		case ready >= asked || !s.selected:
			s.assigned.GrowTo = 0
		case wanted > s.spare(d.issued(s)) || s.returned:
			s.assigned.GrowTo = s.allocated() + wanted
		case ready+s.allocated() >= s.assigned.GrowTo: // it did grow, and players have taken some since
			s.assigned.GrowTo = 0
		}
		if s.assigned.GrowTo > 0 {
			missing += max(wanted-ready, 0)
		}
		if s.assigned.GrowTo > 0 || asked > wanted {
			slack += max(size.Max-s.allocated()-asked, 0)
		}
		unscheduled += asked - wanted
	}
	// Pods that cannot be scheduled are missing too, unless other sites make up for them.
	return missing + min(unscheduled, d.shortfall()), slack
}

// keep changes the site's order so that it holds spare Ready servers.
func (d *decision) keep(s *site, size division.Size, spare int32) {
	size.Buffer, size.Percent, size.Max = spare, 0, max(size.Max, s.allocated()+spare)
	if d.spec.Capacity.Replicas != nil {
		size.Buffer, size.Min = 0, size.Max
	}
	if s.selected {
		d.resize(s, d.schedule, size)
		return
	}
	s.order, s.preference = s.assigned.Order, s.assigned.Preference
	if s.order.Action == Place { // a reclaimed Fleet's spec is unknown, so that stays as it is
		s.order.Timetable, s.order.Sizes = "", map[string]division.Size{"": size}
	}
}

// keepUnderMaximum raises a site's maximum only by what the others have given up
// for certain. Lost clusters are left out: theirs is the only excess there can be.
// Up to overshoot is cut from the sites' headroom, if the maximum is exceeded already.
func (d *decision) keepUnderMaximum(overshoot int32) {
	if d.spec.Capacity.Replicas != nil {
		return
	}
	free := int64(d.capacity().MaxReplicas)
	for _, s := range d.sites {
		if s.assigned != nil && (s.up || s.open()) {
			s.allowed = max(d.ceiling(s), s.allocated())
			free -= int64(s.allowed)
		}
	}
	free += d.cutHeadroom(min(-free, int64(overshoot)))
	// Room for every site's Ready servers comes before headroom for any.
	for _, headroom := range []bool{false, true} {
		for _, s := range d.sites {
			if !s.selected || !s.up {
				continue
			}
			size := s.order.Sizes[d.schedule]
			if !headroom {
				size.Max = min(size.Max, s.allocated()+s.spare(size))
			}
			raise := max(min(int64(size.Max-s.allowed), free), 0)
			s.allowed += int32(raise)
			free -= raise
		}
	}
	for _, s := range d.sites {
		if size := s.order.Sizes[d.schedule]; s.selected && s.up && size.Max > s.allowed {
			d.resize(s, d.schedule, limited(size, s.allowed))
			s.reason += fmt.Sprintf("; its maximum rises to %d as others give theirs up", size.Max)
		}
	}
}

// cutHeadroom lowers the sites' maxima by up to owed, sparing their Ready servers, and returns
// by how much. A site that returns from silence may keep servers under a maximum that was given away.
func (d *decision) cutHeadroom(owed int64) (taken int64) {
	for _, s := range d.sites {
		if s.selected && s.up && taken < owed {
			needed := s.allocated() + s.order.Sizes[d.schedule].Spare(s.allocated())
			cut := max(min(owed-taken, int64(s.allowed-needed)), 0)
			s.allowed -= int32(cut)
			taken += cut
		}
	}
	return taken
}

func limited(size division.Size, maximum int32) division.Size {
	if maximum == 0 {
		return division.Size{}
	}
	return division.Size{Buffer: min(size.Buffer, maximum), Percent: size.Percent, Min: min(size.Min, maximum), Max: maximum}
}

// ceiling returns the highest maximum that the site's agent may be going by.
func (d *decision) ceiling(s *site) int32 {
	if s.acknowledged() {
		return d.issued(s).Max
	}
	return max(d.issued(s).Max, s.assigned.PriorMax)
}
