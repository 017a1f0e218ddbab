package placement

import (
	"maps"
	"slices"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// Equal reports whether two placements would be stored alike. It encodes only what
// does not grow with the clusters, since every round compares every placement.
func (p *Placement) Equal(other *Placement) bool {
	if p == nil || other == nil {
		return p == other
	}
	own, others := *p, *other
	own.Clusters, others.Clusters = nil, nil
	return maps.EqualFunc(p.Clusters, other.Clusters, (*Assignment).equal) && store.Encode(own) == store.Encode(others)
}

func (a *Assignment) equal(b *Assignment) bool {
	return a.Preference == b.Preference && a.Order.Equal(&b.Order) && a.Reason == b.Reason &&
		a.Revision == b.Revision && a.Replaces == b.Replaces && slices.Equal(a.Earlier, b.Earlier) &&
		a.Confirmed == b.Confirmed && a.PriorMax == b.PriorMax && a.Allocated == b.Allocated &&
		a.Restored == b.Restored && a.Rejoined == b.Rejoined && a.Lost == b.Lost &&
		a.GrowTo == b.GrowTo && a.FreeSince.Equal(b.FreeSince) &&
		(a.Fits == b.Fits || (a.Fits != nil && b.Fits != nil && *a.Fits == *b.Fits))
}

// Equal reports whether two orders tell an agent the same.
func (o *Order) Equal(other *Order) bool {
	return o.Action == other.Action && o.Spec == other.Spec && o.Template == other.Template &&
		o.Timetable == other.Timetable && o.Adopt == other.Adopt && maps.Equal(o.Sizes, other.Sizes)
}
