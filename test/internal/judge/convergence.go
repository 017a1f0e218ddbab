package judge

import (
	"fmt"
	"maps"
	"slices"
)

// checkConvergence wants the clusters to hold the last policies, and every hub to see what they hold.
func (c *checker) checkConvergence() {
	stored, idle := map[Place]Counts{}, map[string][]Version{}
	for _, versions := range c.servers {
		v := versions[len(versions)-1]
		place := PlaceOf(v.Cluster, v.Fleet)
		counts := stored[place]
		switch v.State {
		case Deleted:
			continue
		case Playing:
			counts.Allocated++
		case Ready:
			counts.Ready++
		default:
			counts.Other++
		}
		if stored[place] = counts; v.State != Playing {
			idle[v.Fleet] = append(idle[v.Fleet], v)
		}
	}
	for _, wanted := range c.Wanted {
		servers := idle[wanted.Fleet]
		if i := slices.IndexFunc(servers, func(v Version) bool { return v.State != Ready || v.Build != wanted.Build }); i >= 0 {
			c.pending(Converges, fmt.Sprintf("a server is not Ready on build %d", wanted.Build), servers[i].fact())
		} else if len(servers) != wanted.Ready {
			c.pending(Converges, fmt.Sprintf("%s has %d Ready servers, and its policy asks for %d: %v", wanted.Fleet, len(servers), wanted.Ready, stored))
		}
	}
	for _, hub := range c.Hubs {
		var seen map[Place]Counts
		if i := slices.IndexFunc(c.Views, func(v View) bool { return v.Hub == hub }); i >= 0 {
			seen = maps.Clone(c.Views[i].Counts)
		}
		if maps.DeleteFunc(seen, func(_ Place, counts Counts) bool { return counts == Counts{} }); !maps.Equal(seen, stored) {
			c.pending(Converges, fmt.Sprintf("%s sees %+v, and the clusters hold %+v", hub, seen, stored))
		}
	}
}
