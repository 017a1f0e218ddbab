// Package division shares a GlobalFleet's capacity among clusters.
//
// It divides the buffer and the bounds, never the live size: each cluster adds
// its own matches to its buffer, and so goes on scaling without the hub.
package division

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/regatta-dev/regatta/hub/internal/policies"
)

// Cluster is a cluster as one fleet's division sees it.
type Cluster struct {
	policies.ClusterMetadata

	// Closed is set if the cluster is drained or lost. It gets nothing.
	Closed bool
	// Allocated counts the fleet's matches there. As for an autoscaler, Reserved servers are buffer.
	Allocated int32
	// Fits, if set, is how many of the fleet's Pods the cluster can schedule.
	Fits *int32
}

// Size is what one cluster scales by. A fixed size has Min equal to Max.
type Size struct {
	Buffer int32 `json:"buffer,omitempty"`
	// Percent, if not 0, takes the place of Buffer.
	Percent int32 `json:"percent,omitempty"`
	Min     int32 `json:"min,omitempty"`
	Max     int32 `json:"max,omitempty"`
}

// Spare returns how many Ready servers the size calls for beside allocated.
func (s Size) Spare(allocated int32) int32 {
	replicas := int64(allocated) + int64(s.Buffer)
	if s.Percent > 0 {
		replicas = int64(allocated) + percentBuffer(s.Percent, int64(allocated))
	}
	return int32(max(min(max(replicas, int64(s.Min)), int64(s.Max))-int64(allocated), 0))
}

// percentBuffer returns the spare servers that are a percentage of themselves and allocated together.
func percentBuffer(percent int32, allocated int64) int64 {
	rest := int64(100 - percent)
	return (100*allocated+rest-1)/rest - allocated
}

// Share is one cluster's part.
type Share struct {
	Cluster      string
	Weight, Tier int32
	Size         Size
	// Reason explains the size to an operator.
	Reason string
}

// Divide returns a share, by cluster name, for each cluster that the placement
// takes. Both must come from policies.Load. Schedules are not looked at: divide
// capacity.During(schedule) for each.
//
// The maxima never sum to more than the capacity's. Buffers sum to the
// capacity's as far as there is room, or to more if the targets' minBuffer does.
func Divide(placement *policies.Placement, capacity policies.Capacity, clusters []Cluster) []Share {
	p := newPool(placement, clusters)
	var sizes []Size
	if capacity.Replicas != nil {
		sizes = p.fixedSizes(int64(*capacity.Replicas))
	} else {
		sizes = p.bufferedSizes(capacity)
	}
	shares := make([]Share, len(p.members))
	for i, m := range p.members {
		shares[i] = Share{Cluster: m.Name, Weight: int32(m.weight), Tier: m.target.Tier, Size: sizes[i], Reason: p.explain(m, sizes[i])}
	}
	return shares
}

func (p *pool) fixedSizes(total int64) []Size {
	sizes := make([]Size, len(p.members))
	for i, n := range p.allotWhereItFits(total, 0, func(m *member) (int64, int64) { return 0, m.limit(total) }) {
		sizes[i] = Size{Min: int32(n), Max: int32(n)}
	}
	return sizes
}

func (p *pool) bufferedSizes(capacity policies.Capacity) []Size {
	maxima := p.maxima(int64(capacity.MaxReplicas))
	minima := p.allotWhereItFits(int64(capacity.MinReplicas), 0, func(m *member) (int64, int64) { return 0, maxima[m.index] })

	// A full cluster keeps the buffer that it would have if idle, so that it refills
	// by itself as matches end. Meanwhile the others make up for it.
	buffer, percent := p.totalBuffer(capacity), capacity.BufferPercent()
	idle := p.allot(buffer, func(m *member) (int64, int64) { return int64(m.target.MinBuffer), maxima[m.index] })
	loaded := p.allot(buffer, func(m *member) (int64, int64) { return int64(m.target.MinBuffer), m.room(maxima[m.index]) })

	sizes := make([]Size, len(p.members))
	for i, m := range p.members {
		size := Size{Buffer: int32(max(idle[i], loaded[i])), Min: int32(minima[i]), Max: int32(maxima[i])}
		if percent > 0 && m.inFirstTier() && size.Max > 0 {
			size = m.withPercent(size, percent)
		}
		sizes[i] = size
	}
	return sizes
}

// maxima divides the maximum, first making room for each minBuffer as far as it
// goes. A full cluster gets one more than fits: that Pod shows when there is room again.
func (p *pool) maxima(total int64) []int64 {
	floors := p.allot(total, func(m *member) (int64, int64) { return 0, int64(m.target.MinBuffer) })
	return p.allotWhereItFits(total, 1, func(m *member) (int64, int64) { return floors[m.index], m.limit(total) })
}

// totalBuffer turns a percentage into servers, which is the form it overflows in.
func (p *pool) totalBuffer(capacity policies.Capacity) int64 {
	percent := capacity.BufferPercent()
	if percent == 0 {
		return int64(capacity.Buffer.IntVal)
	}
	var allocated int64
	for _, m := range p.members {
		if !m.Closed {
			allocated += int64(m.Allocated)
		}
	}
	return min(max(percentBuffer(percent, allocated), 1), int64(capacity.MaxReplicas))
}

// withPercent lets the cluster work out the percentage of its own load, while
// that is at least its minBuffer. It needs one server to start from.
func (m *member) withPercent(size Size, percent int32) Size {
	if m.target.MinBuffer > 1 && percentBuffer(percent, int64(m.Allocated)) < int64(m.target.MinBuffer) {
		return Size{Buffer: min(m.target.MinBuffer, size.Max), Min: size.Min, Max: size.Max}
	}
	return Size{Percent: percent, Min: max(size.Min, 1), Max: size.Max}
}

func (m *member) limit(total int64) int64 {
	return min(total, int64(*cmp.Or(m.target.MaxReplicas, new(int32(total)))))
}

// room returns how many Ready servers the member could hold under a maximum.
func (m *member) room(maximum int64) int64 {
	if m.Fits != nil {
		maximum = min(maximum, int64(*m.Fits))
	}
	return max(maximum-int64(m.Allocated), 0)
}

func (p *pool) explain(m *member, size Size) string {
	if m.Closed {
		return "takes no share"
	}
	parts := make([]string, 0, 4)
	if m.region.name != "" {
		var sum int64
		for _, r := range p.regions {
			if len(r.tiers) > 0 {
				sum += r.weight
			}
		}
		parts = append(parts, fmt.Sprintf("region %s has %d of %d", m.region.name, m.region.weight, sum))
	}
	parts = append(parts, m.explainRank(size))
	if m.target.MinBuffer > 0 && size.Buffer == m.target.MinBuffer {
		parts = append(parts, "at its minBuffer")
	}
	switch limit := m.target.MaxReplicas; {
	case m.Fits != nil:
		parts = append(parts, fmt.Sprintf("full: only %d Pods can be scheduled", *m.Fits))
	case m.Allocated > 0 && m.Allocated >= size.Max && size.Max > 0:
		parts = append(parts, "full: at its maximum")
	case limit != nil && size.Max == *limit:
		parts = append(parts, fmt.Sprintf("limited to %d", *limit))
	}
	return strings.Join(parts, "; ")
}

func (m *member) explainRank(size Size) string {
	weight := "weight " + strconv.FormatInt(m.weight, 10) + " of " + strconv.FormatInt(m.tierWeight, 10)
	switch {
	case m.inFirstTier() && m.target.Tier == 0:
		return weight
	case m.inFirstTier():
		return fmt.Sprintf("tier %d, with no lower tier open; %s", m.target.Tier, weight)
	case size.Min > 0 || size.Buffer > m.target.MinBuffer:
		return fmt.Sprintf("tier %d takes the overflow; %s", m.target.Tier, weight)
	default:
		return fmt.Sprintf("tier %d stands by", m.target.Tier)
	}
}
