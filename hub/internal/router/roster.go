package router

import (
	"slices"
	"sync"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
)

// seat is what holds of one fleet in one cluster, whatever the request and the counts.
type seat struct {
	slot   *view.Slot
	member *view.Member
	cost   float64
	// placed says that tier and weight come from a GlobalFleet.
	tier, weight     int32
	placed, cordoned bool
	// region is an index into its roster's. Cluster is the same in every roster.
	region, cluster int32
}

// roster is one fleet's seats. Nothing in it may be modified.
type roster struct {
	seats      []seat
	regions    []string
	favourites []favourite
}

// rosters spares each request from looking up every cluster in the policies. It
// holds for one snapshot of them, and while no cluster gains or loses a fleet.
type rosters struct {
	view   *view.View
	layout uint64
	policy *policystore.Snapshot

	mu       sync.RWMutex
	byFleet  map[view.Key]roster // only of fleets that exist
	clusters map[*view.Member]int32
}

func newRosters(v *view.View, policy *policystore.Snapshot) *rosters {
	return &rosters{view: v, layout: v.Layout(), policy: policy, byFleet: map[view.Key]roster{}, clusters: map[*view.Member]int32{}}
}

func (r *Router) currentRosters() *rosters {
	current, policy := r.rosters.Load(), r.opts.Policies.Snapshot()
	if current == nil || current.policy != policy || current.layout != r.opts.View.Layout() {
		current = newRosters(r.opts.View, policy)
		r.rosters.Store(current)
	}
	return current
}

func (r *rosters) of(fleet view.Key) roster {
	r.mu.RLock()
	known, ok := r.byFleet[fleet]
	r.mu.RUnlock()
	if ok {
		return known
	}
	slots := r.view.Slots(fleet)
	if len(slots) == 0 {
		return roster{}
	}
	made := roster{seats: make([]seat, len(slots))}
	for i, slot := range slots {
		cluster := r.policy.Cluster(slot.Member.Name)
		standing, placed := r.policy.Standing(fleet.Namespace, fleet.Name, slot.Member.Name)
		made.seats[i] = seat{
			slot: slot, member: slot.Member, cost: cluster.Cost, cordoned: cluster.Cordoned,
			tier: standing.Tier, weight: standing.Weight, placed: placed,
			region: made.numberRegion(cluster.Labels[policies.LabelRegion]),
		}
	}
	made.favourites = favouritesOf(made.seats)
	r.keep(fleet, made)
	return made
}

func (r *roster) numberRegion(name string) int32 {
	i := slices.Index(r.regions, name)
	if i < 0 {
		i, r.regions = len(r.regions), append(r.regions, name)
	}
	return int32(i)
}

// keep numbers the roster's clusters, from 0 and without gaps, and stores it.
func (r *rosters) keep(fleet view.Key, made roster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range made.seats {
		s := &made.seats[i]
		if _, ok := r.clusters[s.member]; !ok {
			r.clusters[s.member] = int32(len(r.clusters))
		}
		s.cluster = r.clusters[s.member]
	}
	r.byFleet[fleet] = made
}
