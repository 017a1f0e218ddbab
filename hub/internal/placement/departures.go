package placement

import (
	"maps"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/division"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

// departureMemory is how long a removed cluster's revisions are recognised. Most such clusters never come back.
const departureMemory = 90 * 24 * time.Hour

// noteDepartures remembers what the clusters that have been removed since before may hold.
// It goes by revision, not by name: only the revision proves that the cluster has
// taken nothing newer from another hub, or from this one before it lost its data.
func (d *decision) noteDepartures(before *Placement) {
	if before == nil {
		return
	}
	maps.DeleteFunc(d.next.Departed, func(_ string, at time.Time) bool { return d.now.Sub(at) >= departureMemory })
	for name, a := range before.Clusters {
		if d.next.Clusters[name] != nil {
			continue
		}
		for _, revision := range [...]string{a.Revision, a.Replaces} {
			if revision != "" {
				d.next.Departed[revision] = d.now
			}
		}
	}
}

func departed(p *Placement, revision string) bool {
	_, ok := p.Departed[revision]
	return ok
}

// rejoin readmits a site that holds a departed revision. Its maximum starts
// at the servers that it has, so that it loses none while the others make room.
func (d *decision) rejoin(s *site, current string) {
	sizes := map[string]division.Size{"": {Max: s.status.GetReplicas()}}
	d.assign(s, Assignment{Revision: current, Order: Order{Sizes: sizes}, Rejoined: true})
	delete(d.next.Departed, current)
}

// Gone reports whether a deleted GlobalFleet has left every cluster of the hub,
// and is stored only in case a removed cluster comes back with it.
func (w World) Gone(key view.Key) bool {
	fleet, placement := w.Policies.Fleets[key], w.Policies.Placements[key]
	return fleet != nil && fleet.Deletion != "" && placement != nil && len(placement.Departed) > 0 &&
		len(placement.Clusters) == 0 && len(Foreign(w, key)) == 0
}
