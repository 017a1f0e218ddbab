package division

import (
	"cmp"
	"slices"

	"github.com/regatta-dev/regatta/hub/internal/policies"
)

// member is a cluster that a target has taken.
type member struct {
	Cluster
	target *policies.Target
	index  int // in the pool's members
	weight int64
	region *region
	// tierWeight sums the weights of its tier in its region.
	tierWeight int64
}

// region is a group of members that is divided for as one.
type region struct {
	name   string // empty if the policy lists no regions
	weight int64
	tiers  [][]*member // lowest first
}

// pool is the clusters of one placement, arranged for dividing.
type pool struct {
	members []*member // by name, which is also how ties are broken
	regions []*region
}

func newPool(placement *policies.Placement, clusters []Cluster) *pool {
	p, members := &pool{members: make([]*member, 0, len(clusters))}, make([]member, len(clusters))
	byName := func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(clusters, byName) {
		clusters = slices.SortedFunc(slices.Values(clusters), byName)
	}
	for i, cluster := range clusters {
		target := targetOf(placement, cluster.ClusterMetadata)
		if target == nil {
			continue
		}
		m := &members[i]
		*m = member{Cluster: cluster, target: target, index: len(p.members), weight: 1}
		if target.Weight != nil {
			m.weight = int64(*target.Weight)
		}
		p.members = append(p.members, m)
		p.regionOf(placement, m).add(m)
	}
	slices.SortFunc(p.regions, func(a, b *region) int { return cmp.Compare(a.name, b.name) })
	for _, r := range p.regions {
		for _, tier := range r.tiers {
			weigh(tier)
		}
	}
	return p
}

func weigh(tier []*member) {
	var sum int64
	for _, m := range tier {
		sum += m.weight
	}
	for _, m := range tier {
		m.tierWeight = sum
	}
}

func targetOf(placement *policies.Placement, cluster policies.ClusterMetadata) *policies.Target {
	if _, listed := placement.Regions[cluster.Labels[policies.LabelRegion]]; !listed && len(placement.Regions) > 0 {
		return nil
	}
	for i := range placement.Targets {
		if target := &placement.Targets[i]; target.ClusterSelector.Matches(cluster) {
			return target
		}
	}
	return nil
}

func (p *pool) regionOf(placement *policies.Placement, m *member) *region {
	name, weight := "", int64(1)
	if len(placement.Regions) > 0 {
		name = m.Labels[policies.LabelRegion]
		weight = int64(placement.Regions[name])
	}
	i := slices.IndexFunc(p.regions, func(r *region) bool { return r.name == name })
	if i < 0 {
		i, p.regions = len(p.regions), append(p.regions, &region{name: name, weight: weight})
	}
	return p.regions[i]
}

func (r *region) add(m *member) {
	m.region = r
	if m.Closed {
		return
	}
	i, found := slices.BinarySearchFunc(r.tiers, m.target.Tier, func(tier []*member, n int32) int {
		return cmp.Compare(tier[0].target.Tier, n)
	})
	if !found {
		r.tiers = slices.Insert(r.tiers, i, nil)
	}
	r.tiers[i] = append(r.tiers[i], m)
}

// inFirstTier reports whether no open cluster of its region comes before m.
func (m *member) inFirstTier() bool {
	return !m.Closed && m.region.tiers[0][0].target.Tier == m.target.Tier
}

// bounds gives the least and the most that a member may get. The most wins.
type bounds func(*member) (least, most int64)

func (b bounds) claim(m *member) claim {
	least, most := b(m)
	return claim{weight: m.weight, least: min(least, most), most: most}
}

func (b bounds) sum(tiers ...[]*member) (least, most int64) {
	for _, tier := range tiers {
		for _, m := range tier {
			c := b.claim(m)
			least, most = least+c.least, most+c.most
		}
	}
	return least, most
}

// allot divides total among the regions, then down each region's tiers, then
// among a tier's members. The result is by member index; closed members get 0.
func (p *pool) allot(total int64, b bounds) []int64 {
	claims := make([]claim, len(p.regions))
	for i, r := range p.regions {
		least, most := b.sum(r.tiers...)
		claims[i] = claim{weight: r.weight, least: least, most: most}
	}
	shares := make([]int64, len(p.members))
	for i, regional := range webster(total, claims) {
		free := regional - claims[i].least
		for _, tier := range p.regions[i].tiers {
			least, most := b.sum(tier)
			taken := min(free, most-least)
			free -= taken
			allotInTier(least+taken, tier, b, shares)
		}
	}
	return shares
}

func allotInTier(total int64, tier []*member, b bounds, shares []int64) {
	claims := make([]claim, len(tier))
	for i, m := range tier {
		claims[i] = b.claim(m)
	}
	for i, share := range webster(total, claims) {
		shares[tier[i].index] = share
	}
}

// allotWhereItFits keeps each full member to what fits there, plus slack. What
// then has nowhere to go returns to them: pending Pods are what makes a cluster
// autoscaler add nodes.
func (p *pool) allotWhereItFits(total, slack int64, b bounds) []int64 {
	fitting := p.allot(total, func(m *member) (int64, int64) {
		least, most := b(m)
		if m.Fits != nil {
			most = min(most, int64(*m.Fits)+slack)
		}
		return least, most
	})
	return p.allot(total, func(m *member) (int64, int64) {
		_, most := b(m)
		return fitting[m.index], most
	})
}
